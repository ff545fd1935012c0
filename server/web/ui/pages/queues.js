import { get } from "../lib/api.js";
import { Sparklines } from "../lib/charts.js";
import { h, region } from "../lib/dom.js";
import { age, count, plural, rate, short, size } from "../lib/format.js";
import {
  badge,
  banner,
  databaseBadge,
  empty,
  figure,
  heading,
  loading,
  noMatch,
  queueLink,
  searchBox,
  segments,
  typeName,
} from "../lib/parts.js";
import { pager, table } from "../lib/table.js";

export const identifyQueue = ({ db, key }) => [db, key];

const isFull = (row) => row.max_depth !== null && row.depth >= row.max_depth;

export const queueColumns = {
  name: {
    title: "Queue",
    sort: "name",
    style: "grow",
    cell: (row) => h("div.line", queueLink(row), databaseBadge(row.db), isFull(row) && badge("full", "danger")),
  },
  depth: {
    title: "Depth",
    sort: "depth",
    style: "number",
    cell: (row) => [
      figure(row.depth, count),
      row.max_depth !== null && h("span.muted.lesser", ` / ${short(row.max_depth)}`),
    ],
  },
  rateIn: { title: "In", sort: "in", style: "number", cell: (row) => figure(row.in, rate) },
  rateOut: { title: "Out", sort: "out", style: "number", cell: (row) => figure(row.out, rate) },
  age: {
    title: "Oldest",
    sort: "age",
    style: "number lesser",
    cell: (row) => figure(row.age, () => age(row.age, row.age_is_exact)),
  },
};

const types = [
  [null, "All"],
  ["list", "Lists"],
  ["stream", "Streams"],
  ["zset", "Sorted sets"],
  ["limited", "Limited"],
];

export function queues(page) {
  const sparklines = new Sparklines();
  const columns = [
    queueColumns.name,
    { title: "Type", style: "muted lesser", cell: (row) => (row.scheduled > 0 ? "schedule" : typeName(row.type)) },
    { title: "Trend", style: "least", cell: (row) => sparklines.of(row) },
    queueColumns.depth,
    queueColumns.rateIn,
    queueColumns.rateOut,
    queueColumns.age,
    { title: "Size", sort: "bytes", style: "number least", cell: (row) => figure(row.bytes, size) },
  ];
  const nothing = () =>
    page.parameters.search || page.parameters.type
      ? noMatch()
      : empty(
          "queues",
          "No queues yet",
          "Lists, streams and sorted sets appear here as soon as they get a message.",
          "RPUSH jobs hello",
        );

  const filter = region();
  const warning = region();
  const list = region(loading());
  page.poll(
    1000,
    () => get("queues", page.parameters),
    (data) => {
      sparklines.add(data.time, data.rows);
      filter.show(segments("Type", types, page.parameters.type ?? null, (type) => page.change({ type, offset: null })));
      warning.show(
        data.unlisted > 0 && banner("warning", `Past the limits of this list: ${plural(data.unlisted, "queue")}.`),
      );
      list.show(
        data.total === 0
          ? nothing()
          : [table(columns, data.rows, identifyQueue, { page, sort: "depth" }), pager(page, data)],
      );
    },
  );
  return [
    heading({ title: "Queues", note: "Lists, streams and sorted sets, in all databases" }),
    warning,
    h("section.card", h("header", searchBox(page, "Search queues"), filter), list),
  ];
}
