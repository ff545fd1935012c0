import { get } from "../lib/api.js";
import { name, plainText } from "../lib/bytes.js";
import { h, region } from "../lib/dom.js";
import { count, plural, size } from "../lib/format.js";
import { badge, banner, card, empty, heading, loading, tiles } from "../lib/parts.js";
import { phaseLook } from "../lib/role.js";
import { footer, table } from "../lib/table.js";

const slotCount = 16384;
const assigned = (rows) => rows.reduce((sum, { slots }) => sum + slots.count, 0);

function spell({ ranges }) {
  const shown = ranges.slice(0, 4).map(([first, last]) => (first === last ? first : `${first}–${last}`));
  return shown.join(", ") + (ranges.length > shown.length ? ` and ${ranges.length - shown.length} more` : "");
}

function healthLook({ health, leader, followers }) {
  if (health === "down") return phaseLook("seeking");
  if (health === "unheard") return ["Not heard from", "danger"];
  if (leader.phase === "stalled") return phaseLook("stalled");
  const isWhole = followers.every(({ phase, is_in_sync: isInSync }) => phase === "following" && isInSync);
  return isWhole && followers.length >= 2 ? ["Healthy", "good"] : ["Degraded", "warning"];
}

function followerCell({ address, phase, is_in_sync: isInSync }) {
  const trouble = phase === "following" ? !isInSync && ["Behind", "warning"] : phaseLook(phase);
  return h("div.line", name(address), trouble && badge(...trouble));
}

/** All the slots from left to right, with the shard's own and those that are moving to or from it marked. */
function strip({ group, slots }, move) {
  const marks = ({ ranges }, style) =>
    ranges.map(([first, last]) => h("rect", { class: style, x: first, width: last - first + 1, height: 1 }));
  return h(
    "svg.slots",
    { viewBox: `0 0 ${slotCount} 1`, preserveAspectRatio: "none", "aria-hidden": "true" },
    marks(slots),
    (move?.from === group || move?.to === group) && marks(move.slots, "moving"),
  );
}

const columnsFor = (move) => [
  {
    title: "Shard",
    cell: (row) =>
      h(
        "div.line",
        name(row.group),
        row.is_own && badge("here"),
        row.is_drained && badge(row.slots.count > 0 ? "draining" : "drained", "warning"),
      ),
  },
  { title: "Health", cell: (row) => badge(...healthLook(row)) },
  { title: "Slots", style: "number", cell: (row) => count(row.slots.count) },
  {
    title: "Ranges",
    style: "grow lesser",
    cell: (row) => h("div.stack", strip(row, move), h("small.name.muted", spell(row.slots) || "none")),
  },
  { title: "Leader", cell: (row) => (row.leader ? name(row.leader.address) : h("span.muted", "none yet")) },
  { title: "Followers", style: "lesser", cell: (row) => h("div.stack", row.followers.map(followerCell)) },
];

function alerts({ reaches_etcd: reachesEtcd, failure, move, rows }) {
  const free = slotCount - assigned(rows);
  return [
    !reachesEtcd && banner("warning", "This node cannot reach etcd, so this is what it last saw."),
    free > 0 &&
      banner("danger", `No shard has ${plural(free, "slot")}. Run `, h("code", "millrace cluster rebalance"), "."),
    failure && !move && banner("warning", `The last move was rolled back: ${plainText(failure)}`),
  ];
}

function summary({ move, rows }) {
  const serving = rows.filter(({ health, leader }) => health === "up" && leader.phase !== "stalled").length;
  const sent = move && move.bytes !== null ? `, ${size(move.bytes)} sent` : "";
  return tiles(
    ["Shards serving", `${serving} of ${rows.length}`, "each is a group", serving < rows.length && "danger"],
    ["Slots here", count(rows.find((row) => row.is_own).slots.count), `of ${count(assigned(rows))} given out`],
    move
      ? ["Moving", plural(move.slots.count, "slot"), `${plainText(move.from)} → ${plainText(move.to)}${sent}`, "second"]
      : ["Moving", "Nothing", "no move is under way"],
  );
}

export function shards(page) {
  const all = region(heading({ title: "Shards" }), loading());
  page.poll(
    1000,
    () => get("shards"),
    (data) => {
      if (data.cluster === null) {
        const text = "A cluster spreads queues over several groups, for more than one machine can hold.";
        const none = empty("shards", "This broker is in no cluster", text, "millrace cluster try");
        return all.show(heading({ title: "Shards" }), h("div.card", none));
      }
      all.show(
        heading({ title: "Shards", note: `Of the cluster ${plainText(data.cluster)}` }),
        alerts(data),
        summary(data),
        card(
          "Slots and nodes",
          null,
          table(columnsFor(data.move), data.rows, (row) => row.group),
          footer("The other pages show only this node's shard"),
        ),
      );
    },
  );
  return [all];
}
