import { link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { isWhole, name, plainText, preview } from "../lib/bytes.js";
import { chartCard, record } from "../lib/charts.js";
import { dialog } from "../lib/dialogs.js";
import { h, region } from "../lib/dom.js";
import { count, duration, short } from "../lib/format.js";
import { badge, banner, button, card, databaseBadge, empty, figure, heading, queueLink, tiles } from "../lib/parts.js";
import { ifWritable } from "../lib/role.js";
import { Trail, table } from "../lib/table.js";
import { pauseButton } from "./groups.js";
import { messagesCard, readMessage, redrive } from "./messages.js";

const summary = ({ info, ...group }) =>
  tiles(
    ["Lag", count(group.lag), info.parked > 0 ? `${count(info.parked)} parked` : "not yet delivered"],
    ["Pending", count(group.pending), `${count(info.leased)} with consumers`],
    ["To retry", count(info.backoff + info.ready), `${count(info.backoff)} in backoff`],
    ["Oldest", duration(group.age), "not acknowledged"],
    ["Died", count(info.dead), `${count(info.held)} held, ${count(info.lost)} lost`, info.dead > 0 && "danger"],
  );

const consumerColumns = [
  { title: "Consumer", style: "grow", cell: (row) => name(row.name) },
  { title: "Pending", style: "number", cell: (row) => figure(row.pending, count) },
  { title: "Last seen", style: "number", cell: (row) => (row.idle < 1000 ? "just now" : `${duration(row.idle)} ago`) },
];

function consumers({ members, consumers: total }) {
  if (members === undefined) return empty("clients", "Too many to list", `XINFO CONSUMERS gives all ${count(total)}.`);
  if (members === null) return empty("lock", "You may not see this", "It takes permission to run XINFO CONSUMERS.");
  return members.length > 0 ? table(consumerColumns, members, (row) => row.name) : empty("clients", "No consumers");
}

function pendingEntries(queue, trail, { entries, pending, count: perPage }) {
  if (entries === null) return empty("lock", "You may not see this", "It takes permission to run XPENDING.");
  if (entries.length === 0 && trail.place === null) return empty("check", "Nothing is pending");
  const columns = [
    { title: "Id", cell: ([id]) => h("code", id) },
    { title: "Consumer", style: "grow", cell: ([, owner, idle]) => (idle < 0 ? badge("waiting") : name(owner)) },
    { title: "Held for", style: "number lesser", cell: ([, , idle]) => duration(idle < 0 ? null : idle) },
    {
      title: "Deliveries",
      style: "number lesser",
      cell: ([, , , deliveries]) => h("span", { class: deliveries > 1 && "warning" }, count(deliveries)),
    },
    { style: "buttons", cell: ([id]) => button("Read", () => readMessage(queue, { id }), { style: "small" }) },
  ];
  const next = entries.length === perPage && pending > perPage ? `(${entries.at(-1)[0]}` : null;
  return [table(columns, entries, ([id]) => id), trail.footer(`${count(pending)} in all`, next)];
}

export function group(page) {
  const { db, key = "", group: groupName = "" } = page.parameters;
  const target = { db, key, group: groupName };
  const history = [];
  const [top, members, pending, deadName] = [region(), region(), region(), region()];
  const chart = chartCard(page, "Backlog", { lag: "Lag", pending: "Pending" }, short);
  const trail = new Trail(() => page.refresh());
  let dead = null;

  page.poll(
    1000,
    () => get("group", { ...target, from: trail.place }),
    (data) => {
      const { info } = data;
      record(history, { time: data.now, lag: data.lag, pending: data.pending });
      top.show(
        heading({
          trail: [h("a", { href: link("groups") }, "Groups"), queueLink(target)],
          title: [name(groupName), data.is_paused && badge("paused", "warning"), databaseBadge(db)],
          note: info.policy
            ? h("span.line", "Policy:", preview(info.policy))
            : "No policy: an entry stays with its consumer until it is claimed",
          tools: pauseButton(page, { ...target, is_paused: data.is_paused }, data.is_paused && "primary"),
        }),
        info["hold-reason"] && banner("warning", "Dead entries are held: ", plainText(info["hold-reason"])),
        info.stalled > 0 &&
          banner("warning", "No more entries can be parked, so one busy ORDERBY value holds up the others."),
        summary(data),
      );
      chart.draw(history);
      members.show(consumers(data));
      pending.show(pendingEntries({ db, key }, trail, data));
      const deadKey = isWhole(data.dead_key) ? data.dead_key : null;
      if (deadKey === dead) return;
      dead = deadKey;
      deadName.show(dead !== null && h("span.muted.line", "in", queueLink({ db, key: dead })));
      letters.refresh();
    },
  );

  const redriveOldest = async () => {
    const body = h(
      "p",
      "Up to 100 of this group's dead letters go back to it, oldest first, for another round of deliveries.",
    );
    if (await dialog({ title: "Redrive the oldest letters?", body, accept: "Redrive" }))
      await redrive(page, { ...target, dead });
  };
  const letters = messagesCard(page, () => (dead === null ? null : { db, key: dead }), {
    title: ["Dead letters", deadName],
    tools: () => button("Redrive oldest 100", ifWritable(redriveOldest), { picture: "redrive" }),
    nothing: empty("check", "No dead letters"),
  });
  return [
    top,
    h("div.columns", chart, card("Consumers", null, h("div.bounded", members))),
    letters,
    card("Pending entries", null, pending),
  ];
}
