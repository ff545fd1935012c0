import { link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { chartCard, growth, record } from "../lib/charts.js";
import { h, region } from "../lib/dom.js";
import { count, duration, latency, plural, rate, short, size } from "../lib/format.js";
import { banner, card, empty, heading, loading, tiles } from "../lib/parts.js";
import { table } from "../lib/table.js";
import { identifyQueue, queueColumns } from "./queues.js";

// These outlast the page, so that its charts are not empty on coming back.
const history = [];
let previous = null;

/** The 99th percentile of the commits between two samples, read off their buckets. */
function slowCommit(now, before) {
  const wanted = 0.99 * (now.count - before.count);
  let [low, below] = [0, 0];
  for (const [index, [high, total]] of now.buckets.entries()) {
    const within = total - before.buckets[index][1];
    if (within >= wanted) return low + ((high - low) * (wanted - below)) / (within - below);
    [low, below] = [high, within];
  }
  return low;
}

function sampleOf({ now, figures, totals }) {
  const sample = { time: now, in: totals?.in, out: totals?.out, depth: totals?.depth };
  if (!figures) return sample;
  const { memory_bytes: memory, spilled_bytes: spilled, clients, blocked_clients: blocked, commits } = figures;
  Object.assign(sample, { memory, spilled, clients, blocked });
  const before = previous?.figures;
  if (!before) return sample;
  sample.commands = growth(figures.commands_total, before.commands_total, (now - previous.now) / 1000);
  if (commits.count > before.commits.count) {
    sample.sync = (commits.seconds - before.commits.seconds) / (commits.count - before.commits.count);
    sample.slowSync = slowCommit(commits, before.commits);
  }
  return sample;
}

function alerts({ figures, totals }) {
  const refusing = (what) =>
    banner("danger", `${what} is short. Producers are refused until consumers have made room.`);
  const toSchedule = h("a", { href: link("schedule") }, h("u", "See the schedule"));
  return [
    figures?.memory_short > 0 && refusing("Memory"),
    figures?.disk_short > 0 && refusing("Disk space"),
    figures?.last_compaction_failed > 0 && banner("warning", "The last compaction failed. The broker's log says why."),
    totals?.held > 0 &&
      banner("warning", `${plural(totals.held, "scheduled message")} cannot be delivered for now. `, toSchedule),
  ];
}

const summary = ({ figures, totals }, sample) =>
  tiles(
    totals && ["Messages in", rate(totals.in), `${rate(totals.out)} out`],
    totals && ["Waiting", short(totals.depth), `in ${plural(totals.queues, "queue")}`],
    totals && [
      "Scheduled",
      short(totals.scheduled),
      totals.lateness > 1000 ? `${duration(totals.lateness)} late` : `${count(totals.held)} held`,
    ],
    figures && ["Commands", rate(sample.commands), `from ${plural(figures.clients, "client")}`],
    figures && [
      "Memory",
      size(figures.memory_bytes),
      figures.max_memory_bytes ? `of ${size(figures.max_memory_bytes)}` : "no limit",
    ],
    figures?.log_bytes !== undefined && [
      "On disk",
      size(figures.log_bytes + Math.max(figures.snapshot_bytes, figures.extent_bytes) + figures.history_bytes),
      `${size(figures.spilled_bytes)} spilled`,
    ],
  );

function ranking(title, sort, rows, columns, nothing) {
  const all = h("a.muted", { href: link("queues", { sort }) }, "See all");
  return card(title, all, rows.length > 0 ? table(columns, rows, identifyQueue) : nothing);
}

function rankings({ deepest, busiest }) {
  const { name, depth, age, rateIn, rateOut } = queueColumns;
  return h(
    "div.columns",
    ranking("Deepest queues", "depth", deepest, [name, depth, age], empty("check", "No message is waiting")),
    ranking("Busiest queues", "in", busiest, [name, rateIn, rateOut], empty("queues", "No message is moving")),
  );
}

export function overview(page) {
  const top = region(heading({ title: "Overview" }), loading());
  const bottom = region();
  const queueCharts = [
    chartCard(page, "Messages", { in: "In", out: "Out" }, rate),
    chartCard(page, "Backlog", { depth: "Waiting" }, short),
  ];
  const brokerCharts = [
    chartCard(page, "Sync latency", { sync: "Mean", slowSync: "p99" }, latency),
    chartCard(page, "Memory", { memory: "Used", spilled: "Spilled" }, size),
    chartCard(page, "Clients", { clients: "All", blocked: "Blocked" }, short),
  ];
  const queueRow = h("div.columns", { hidden: true }, queueCharts);
  const brokerRow = h("div.columns.three", { hidden: true }, brokerCharts);

  page.poll(
    1000,
    () => get("overview"),
    (data) => {
      const { figures, totals } = data;
      const sample = sampleOf(data);
      previous = data;
      record(history, sample);
      const note = figures && `Up for ${duration(figures.uptime_seconds * 1000)}, with ${plural(figures.keys, "key")}`;
      const refusal = h("div.card", empty("lock", "You may not see this", "It takes permission to run INFO or QINFO."));
      const body = figures || totals ? summary(data, sample) : data.is_loading ? loading() : refusal;
      top.show(heading({ title: "Overview", note }), alerts(data), body);
      bottom.show(totals && rankings(data));
      queueRow.hidden = !totals;
      brokerRow.hidden = !figures;
      for (const chart of [...queueCharts, ...brokerCharts]) chart.draw(history);
    },
  );
  return [top, queueRow, brokerRow, bottom];
}
