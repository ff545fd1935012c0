import { get } from "../lib/api.js";
import { name } from "../lib/bytes.js";
import { h, region } from "../lib/dom.js";
import { count, duration, size } from "../lib/format.js";
import { badge, databaseBadge, empty, figure, heading, loading, noMatch, searchBox } from "../lib/parts.js";
import { Trail, table } from "../lib/table.js";

const tones = { blocked: "first", subscribed: "second", "not logged in": "warning" };

const columns = [
  { title: "Id", style: "muted lesser", cell: (row) => row.id },
  {
    title: "Client",
    style: "grow",
    cell: (row) =>
      h(
        "div.line",
        name(row.name || row.address),
        databaseBadge(row.db),
        row.state !== "" && badge(row.state, tones[row.state]),
      ),
  },
  { title: "Address", style: "muted least", cell: (row) => name(row.address) },
  { title: "User", style: "lesser", cell: (row) => name(row.user) },
  { title: "Library", style: "muted least", cell: (row) => (row.library ? name(row.library) : "–") },
  { title: "Last command", cell: (row) => h("code", row.command.replace("|", " ").toUpperCase()) },
  { title: "Idle", style: "number lesser", cell: (row) => figure(row.idle < 1000 ? 0 : row.idle, duration) },
  { title: "Connected", style: "number lesser", cell: (row) => duration(row.age) },
  { title: "Unsent", style: "number least", cell: (row) => figure(row.unsent, size) },
];

export function clients(page) {
  const list = region(loading());
  const trail = new Trail(() => page.refresh());
  let search;
  const load = () => {
    if (search !== page.parameters.search) trail.reset();
    search = page.parameters.search;
    return get("clients", { search, from: trail.place });
  };
  page.poll(2000, load, ({ rows, total, blocked, next }) => {
    if (total === 0)
      return list.show(empty("clients", "No client is connected", "Any Redis client can connect to the data port."));
    const later = empty("search", "Nothing matches so far", "A search covers some of the clients at a time.");
    list.show(
      rows.length > 0 ? table(columns, rows, (row) => row.id) : next === null ? noMatch() : later,
      trail.footer(`${count(total)} connected, ${count(blocked)} blocked`, next),
    );
  });
  return [
    heading({ title: "Clients", note: "Connections to the data port, oldest first" }),
    h("section.card", h("header", searchBox(page, "Search clients")), list),
  ];
}
