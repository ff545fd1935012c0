import { link } from "../lib/address.js";
import { get } from "../lib/api.js";
import { name } from "../lib/bytes.js";
import { chartCard, growth, record } from "../lib/charts.js";
import { h, region } from "../lib/dom.js";
import { age, count, duration, rate, short, size } from "../lib/format.js";
import { badge, banner, card, databaseBadge, heading, tiles, typeName } from "../lib/parts.js";
import { table } from "../lib/table.js";
import { groupColumns, identifyGroup } from "./groups.js";
import { messagesCard } from "./messages.js";

function sampleOf({ now, info, arrivals }, before) {
  const sample = { time: now, depth: info.depth, arrivals };
  if (!before) return sample;
  const seconds = (now - before.time) / 1000;
  sample.in = growth(arrivals, before.arrivals, seconds);
  if (sample.in !== null) sample.out = Math.max(sample.in - (info.depth - before.depth) / seconds, 0);
  return sample;
}

function summary({ info, least_age: leastAge }, sample) {
  const isExact = info["oldest-age"] !== null;
  const parked = info["parked-producers"];
  return tiles(
    ["Depth", count(info.depth), size(info.bytes)],
    ["In", rate(sample.in), "messages"],
    ["Out", rate(sample.out), "messages"],
    [
      "Oldest",
      age(info.depth > 0 ? (info["oldest-age"] ?? leastAge) : null, isExact),
      isExact || info.depth === 0 ? "waiting message" : "a lower bound",
    ],
    info.type === "stream" && ["Length", count(info.length), "entries kept"],
    info.armed > 0 && [
      "Scheduled",
      count(info.armed),
      info.lateness > 1000 ? `${duration(info.lateness)} late` : `${count(info.held)} held`,
    ],
    info.limit && [
      "Refused",
      count(info.refusals),
      `${count(parked)} parked, ${count(info.overshoot)} let past`,
      info.refusals > 0 && "warning",
    ],
  );
}

export function queue(page) {
  const { db, key = "" } = page.parameters;
  const history = [];
  const top = region();
  const groups = region();
  const charts = [
    chartCard(page, "Depth", { depth: "Waiting" }, short),
    chartCard(page, "Rates", { in: "In", out: "Out" }, rate),
  ];

  page.poll(
    1000,
    () => get("queue", { db, key }),
    (data) => {
      const sample = sampleOf(data, history.at(-1));
      record(history, sample);
      top.show(
        heading({
          trail: [h("a", { href: link("queues") }, "Queues")],
          title: [name(key), data.is_known && badge(typeName(data.type), "first"), databaseBadge(db)],
          note: data.info.limit && ["Limit: ", h("code", data.info.limit.join(" "))],
        }),
        !data.is_known && banner("warning", "There is no queue by this name at present."),
        summary(data, sample),
      );
      const rows = data.groups.map((group) => ({ ...group, db, key }));
      const columns = groupColumns(page).filter(({ title }) => title !== "Stream");
      groups.show(rows.length > 0 && card("Groups", null, table(columns, rows, identifyGroup)));
      for (const chart of charts) chart.draw(history);
    },
  );
  return [top, h("div.columns", charts), groups, messagesCard(page, () => ({ db, key }), { title: "Messages" })];
}
