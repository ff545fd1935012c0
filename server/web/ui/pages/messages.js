// The table of a queue's messages, and the dialog that shows one of them.

import { ApiError, get, post } from "../lib/api.js";
import { isWhole, name, payload, plainText, preview, sizeOf, startOf } from "../lib/bytes.js";
import { act, dialog, toast } from "../lib/dialogs.js";
import { h, region } from "../lib/dom.js";
import { count, dateTime, duration, isTime, plural, size } from "../lib/format.js";
import { badge, banner, button, card, empty, facts, loading, segments } from "../lib/parts.js";
import { ifWritable } from "../lib/role.js";
import { Trail, table } from "../lib/table.js";
import { describeScheduled, dueCell, scheduledButtons } from "./scheduled.js";

const pairsOf = (words) => words.flatMap((word, index) => (index % 2 === 0 ? [[word, words[index + 1]]] : []));
const arrivalOf = (id) => Number(id.split("-")[0]);
const isOrigin = ([field]) => startOf(field).startsWith("_q.");

/** Where a dead letter died, by the names of its last six fields. Null for any other entry. */
function originOf(entry) {
  const last = pairsOf(entry.fields).slice(-6).filter(isOrigin);
  const origin = Object.fromEntries(last.map(([field, value]) => [startOf(field).slice(3), value]));
  return ["stream", "group", "reason", "deliveries"].every((field) => isWhole(origin[field])) ? origin : null;
}

const originLabels = {
  stream: "Stream",
  group: "Group",
  id: "Original id",
  deliveries: "Deliveries",
  reason: "Reason",
  consumer: "Last consumer",
};

function describe(type, row, now) {
  if (type === "list") return [facts(["Position", count(row.index)]), payload("Element", row.value)];
  if (row.info?.command) return describeScheduled(row, now);
  if (type === "zset") return [facts(["Score", row.score]), payload("Member", row.member)];
  const arrival = arrivalOf(row.id);
  const origin = originOf(row);
  const fields = pairsOf(row.fields).slice(0, origin ? -6 : undefined);
  return [
    facts(
      ["Id", h("code", row.id)],
      isTime(arrival) && [origin ? "Died" : "Added", dateTime(arrival)],
      ...Object.entries(origin ?? {}).map(([field, value]) => [
        Object.hasOwn(originLabels, field) ? originLabels[field] : name(field),
        name(value),
      ]),
    ),
    fields.length > 500 && banner("warning", "This entry may have more fields than are shown."),
    fields.map(([field, value]) => payload(name(field), value)),
  ];
}

/** Reads one message again, since a table has only the start of each. `seen` is the row, or has just an entry's id. */
export async function readMessage(queue, seen) {
  const shown = seen.value ?? seen.member;
  const show = (type, row, now) =>
    dialog({ title: type === "stream" && originOf(row) ? "Dead letter" : "Message", body: describe(type, row, now) });
  if (seen.value !== undefined && isWhole(shown)) return show("list", seen);
  try {
    const { type, rows, now } = await get("messages", { ...queue, from: seen.id ?? seen.index, whole: 1 });
    const found = rows[0]?.value ?? rows[0]?.member;
    const isSame = seen.id
      ? rows[0]?.id === seen.id
      : found !== undefined && sizeOf(found) === sizeOf(shown) && startOf(found).startsWith(startOf(shown));
    if (isSame) return show(type, rows[0], now);
    if (seen.id) return toast("warning", "The entry is no longer in the stream.");
    return show(seen.member === undefined ? "list" : "zset", seen, now); // It has moved, and this is all there is of it.
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    toast("danger", error.message);
  }
}

/** `request` has the stream, group and dead-letter stream, and the id of one letter or none for the oldest. */
export const redrive = (page, request) =>
  act(page, async () => {
    let counts = await post("redrive", request);
    const question = {
      title: "Add as a new entry?",
      body: h(
        "p",
        "The letter was skipped. If its original entry is gone it can be added again, but then every group of the stream gets it.",
      ),
      accept: "Add to the stream",
    };
    if (request.id && counts.skipped > 0 && (await dialog(question)))
      counts = await post("redrive", { ...request, append: 1 });
    const redriven = `Redrove ${plural(counts.requeued + counts.appended, "letter")}`;
    return counts.skipped > 0
      ? ["warning", `${redriven}, and skipped ${count(counts.skipped)}.`]
      : ["good", `${redriven}.`];
  });

function columnsFor(page, queue, { type, now, rows }) {
  const opener = (row, words) =>
    h("div.line", h("button.plain", { onclick: () => readMessage(queue, row) }, preview(words)));
  const buttons = (more) => ({
    style: "buttons",
    cell: (row) =>
      h(
        "div.row",
        more(row),
        button("Read", () => readMessage(queue, row), { style: "small" }),
      ),
  });
  if (type === "list") {
    return [
      { title: "Position", style: "muted", cell: (row) => count(row.index) },
      { title: "Element", style: "grow", cell: (row) => opener(row, [row.value]) },
      { title: "Size", style: "number muted lesser", cell: (row) => size(sizeOf(row.value)) },
      buttons(() => null),
    ];
  }
  if (type === "zset") {
    const hasSchedule = rows.some((row) => row.info?.command);
    return [
      { title: hasSchedule ? "Due" : "Score", cell: (row) => (row.info?.command ? dueCell(row, now) : row.score) },
      { title: "Member", style: hasSchedule ? "grow half" : "grow", cell: (row) => opener(row, [row.member]) },
      hasSchedule && { title: "Command", style: "grow half lesser", cell: (row) => preview(row.info?.command ?? []) },
      buttons((row) => row.info?.command && scheduledButtons(page, { ...queue, ...row })),
    ].filter(Boolean);
  }
  const fields = (row) =>
    pairsOf(row.fields)
      .slice(0, originOf(row) ? -6 : undefined)
      .flatMap(([field, value]) => [h("span.muted", plainText(field)), value]);
  const cause = (origin) =>
    origin && h("div.line", name(origin.group), badge(origin.reason === "fatal" ? "fatal" : "out of tries", "danger"));
  const redriver = (row, origin = originOf(row)) => {
    const request = origin && { db: queue.db, key: origin.stream, group: origin.group, dead: queue.key, id: row.id };
    const onclick = ifWritable(() => redrive(page, request));
    return origin && button("Redrive", onclick, { style: "small" });
  };
  return [
    { title: "Id", style: "lesser", cell: (row) => h("code.muted", row.id) },
    { title: "Fields", style: "grow", cell: (row) => opener(row, fields(row)) },
    rows.some(originOf) && { title: "Died in", style: "least", cell: (row) => cause(originOf(row)) },
    {
      title: "Age",
      style: "number muted",
      cell: ({ id }) => duration(isTime(arrivalOf(id)) ? Math.max(now - arrivalOf(id), 0) : null),
    },
    buttons(redriver),
  ].filter(Boolean);
}

const ends = { list: ["Head", "Tail"], zset: ["Lowest", "Highest"], stream: ["Oldest", "Newest"] };

/** `queueOf` gives `{ db, key }`, or null while there is none to show. `refresh` on the card loads it at once. */
export function messagesCard(page, queueOf, { title, tools, nothing = empty("check", "No messages") }) {
  const controls = region();
  const body = region(loading());
  const element = card(title, controls, body);
  const trail = new Trail(() => element.refresh());
  let reverse = 0;
  const turn = (chosen) => {
    reverse = chosen;
    trail.reset();
    element.refresh();
  };

  const load = async (queue = queueOf()) =>
    queue && { queue, ...(await get("messages", { ...queue, from: trail.place, reverse })) };
  element.refresh = page.poll(2000, load, (data) => {
    element.hidden = !data;
    if (!data) return;
    const { queue, type, rows, total } = data;
    const choices = ends[type]?.map((label, index) => [index, label]);
    controls.show(total > 0 && h("div.row", tools?.(), segments("Start from", choices, reverse, turn)));
    if (rows.length === 0 && trail.place === null) return body.show(nothing.cloneNode(true));
    const after = type === "stream" ? `(${rows.at(-1)?.id}` : Number(trail.place) + rows.length;
    const isLast = rows.length < data.count || (type === "stream" ? rows.length : after) >= total;
    body.show(
      table(columnsFor(page, queue, data), rows, (row) => row.id ?? row.member ?? row.index),
      trail.footer(`${count(total)} in all`, isLast ? null : after),
    );
  });
  return element;
}
