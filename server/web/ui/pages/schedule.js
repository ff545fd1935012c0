import { get } from "../lib/api.js";
import { name, preview } from "../lib/bytes.js";
import { h, region } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { badge, card, empty, figure, heading, loading, noMatch, queueLink, searchBox, tiles } from "../lib/parts.js";
import { pager, table } from "../lib/table.js";
import { readMessage } from "./messages.js";
import { identifyQueue, queueColumns } from "./queues.js";
import { dueCell, dueIn, scheduledButtons } from "./scheduled.js";

function upcomingColumns(page, now) {
  const read = (row) => readMessage({ db: row.db, key: row.key }, row);
  const id = (row) =>
    h(
      "div.line",
      h("button.plain", { onclick: () => read(row) }, name(row.member)),
      row.info.rule && badge("repeats", "second lesser"),
    );
  return [
    { title: "Due", cell: (row) => dueCell(row, now) },
    { title: "Id", style: "grow half", cell: id },
    { title: "Command", style: "grow half lesser", cell: (row) => preview(row.info.command) },
    { title: "Set", style: "muted least", cell: queueLink },
    { style: "buttons", cell: (row) => h("div.row", scheduledButtons(page, row)) },
  ];
}

const setColumns = (now) => [
  { ...queueColumns.name, title: "Set" },
  { title: "Scheduled", style: "number", cell: (row) => count(row.scheduled) },
  { title: "Held", style: "number", cell: (row) => figure(row.held, count, "warning") },
  { title: "Next", style: "number", cell: (row) => (row.next_due === null ? "–" : dueIn(row.next_due, now)) },
];

function contents(page, data) {
  const { totals, upcoming, rows, now } = data;
  const next = upcoming
    ? table(upcomingColumns(page, now), upcoming, ({ db, key, member }) => [db, key, member])
    : empty("lock", "You may not see this", "It takes permission to run ZRANGE.");
  return [
    tiles(
      ["Scheduled", count(totals.scheduled), `in ${plural(totals.queues, "set")}`],
      ["Held", count(totals.held), "refused by their targets", totals.held > 0 && "warning"],
      ["Lateness", duration(totals.lateness), "of the most overdue", totals.lateness > 1000 && "warning"],
    ),
    card("Up next", h("span.muted", "Open a set to see all its messages"), next),
    card("Sets", null, table(setColumns(now), rows, identifyQueue), pager(page, data)),
  ];
}

export function schedule(page) {
  const body = region(loading());
  const nothing = () =>
    page.parameters.search
      ? noMatch()
      : empty(
          "schedule",
          "Nothing is scheduled",
          "Delayed and recurring messages appear here.",
          "QDELAY later * IN 60000 RPUSH jobs hello",
        );
  page.poll(
    1000,
    () => get("schedule", page.parameters),
    (data) => {
      body.show(data.total === 0 ? h("div.card", nothing()) : contents(page, data));
    },
  );
  return [
    heading({
      title: "Schedule",
      note: "Messages that the broker will send by itself",
      tools: searchBox(page, "Search sets"),
    }),
    body,
  ];
}
