import { get } from "../lib/api.js";
import { name, plainText } from "../lib/bytes.js";
import { chartCard, growth, record } from "../lib/charts.js";
import { h, region } from "../lib/dom.js";
import { count, latency, plural, rate, short } from "../lib/format.js";
import { badge, banner, card, empty, figure, heading, loading, tiles } from "../lib/parts.js";
import { phaseLook } from "../lib/role.js";
import { footer, table } from "../lib/table.js";

// These outlast the page, so that its charts are not empty on coming back.
const history = [];
let previous = null;

const leads = ({ phase }) => phase === "leading" || phase === "stalled";
const seconds = (value) => (value === 0 ? "0s" : latency(value));

function syncCell(row) {
  if (!row.is_member) return h("span.muted", "plain copy");
  return row.is_in_sync ? "yes" : h("span.warning", "no");
}

const isLinked = (row) => row.lag_seconds !== undefined;

// What etcd last had of a follower may be old, and the leader knows better.
function roleCell(row, self) {
  const isCutOff = leads(self) && row.phase === "following" && !isLinked(row);
  return isCutOff ? badge("Not connected", "danger") : badge(...phaseLook(row.phase));
}

const columnsFor = ({ group, rows: [self] }) =>
  [
    {
      title: "Node",
      style: "grow",
      cell: (row) => h("div.line", name(row.address), row.is_self && badge("this node")),
    },
    { title: "Role", cell: (row) => roleCell(row, self) },
    group && { title: "In sync", cell: syncCell },
    { title: "Position", style: "number muted lesser", cell: (row) => count(row.position) },
    { title: "Batches behind", style: "number lesser", cell: (row) => figure(row.lag_batches, count) },
    { title: "Lag", style: "number", cell: (row) => figure(row.lag_seconds, seconds) },
  ].filter(Boolean);

function worst(rows, field) {
  const known = rows.map((row) => row[field]).filter((value) => value !== undefined);
  return known.length > 0 ? Math.max(...known) : null;
}

function summary(data, [self]) {
  const { group, rows } = data;
  const [label, tone] = phaseLook(self.phase);
  const members = rows.filter((row) => row.is_member);
  const inSync = members.filter((row) => row.is_in_sync).length;
  const [reach, reachNote, reachTone] = data.reaches_etcd
    ? ["Reached", "it chooses the leader"]
    : ["Away", "no failover meanwhile", "danger"];
  return tiles(
    ["This node", label, `committed to batch ${count(data.committed)}`, tone],
    group && ["In sync", `${inSync} of ${members.length}`, "writes take two", inSync < 2 && "danger"],
    leads(self)
      ? ["Greatest lag", seconds(worst(rows, "lag_seconds")), `of ${plural(rows.filter(isLinked).length, "follower")}`]
      : ["Leader heard", seconds(data.silence_seconds), "ago"],
    group && ["Epoch", count(data.epoch), plural(data.leader_changes, "leader change")],
    group && ["etcd", reach, reachNote, reachTone],
  );
}

function alerts({ group, reaches_etcd: reachesEtcd, rows }) {
  const hasNoSpare = rows[0].phase === "leading" && rows.filter((row) => row.is_in_sync).length === 2;
  return [
    group &&
      !reachesEtcd &&
      banner("warning", "This node cannot reach etcd. Until it can, it cannot change the leader or the in-sync set."),
    hasNoSpare && banner("warning", "Only two nodes are in sync. If one of them fails, writes wait for another."),
  ];
}

function list(data) {
  const { rows, snapshots_taken: taken, snapshots_sent: sent } = data;
  const byAddress = [...rows.entries()].sort(([, a], [, b]) => String(a.address).localeCompare(b.address));
  return card(
    data.group ? "Members" : "Original and copies",
    !leads(rows[0]) && h("span.muted", "The leader's dashboard has every follower's lag"),
    table(
      columnsFor(data),
      byAddress.map(([index, row]) => ({ ...row, index })),
      (row) => row.index,
    ),
    footer(`Full copies of the data since this node started: ${count(taken)} taken, ${count(sent)} sent`),
  );
}

function noteOn({ group, leader }) {
  if (group) return `Of the group ${plainText(group)}`;
  return leader ? `A read-only copy of ${plainText(leader)}` : "This broker has read-only copies";
}

export function nodes(page) {
  const top = region(heading({ title: "Nodes" }), loading());
  const charts = [
    chartCard(page, "Batches", { batches: "Committed" }, rate),
    chartCard(page, "Batches behind", { behind: "Most" }, short),
  ];
  const chartRow = h("div.columns", { hidden: true }, charts);
  page.poll(
    1000,
    () => get("nodes"),
    (data) => {
      chartRow.hidden = data.is_alone;
      if (data.is_alone) {
        const text = "Nodes in a group keep each other's data, and one takes over if the leader fails.";
        const alone = empty("nodes", "This broker is alone", text, "millrace group try");
        return top.show(heading({ title: "Nodes" }), h("div.card", alone));
      }
      const batches = previous && growth(data.committed, previous.committed, (data.now - previous.now) / 1000);
      previous = data;
      record(history, { time: data.now, batches, behind: worst(data.rows, "lag_batches") });
      top.show(heading({ title: "Nodes", note: noteOn(data) }), alerts(data), summary(data, data.rows), list(data));
      for (const chart of charts) chart.draw(history);
    },
  );
  return [top, chartRow];
}
