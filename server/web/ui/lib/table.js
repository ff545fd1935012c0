import { h } from "./dom.js";
import { count } from "./format.js";
import { button } from "./parts.js";

const pageSize = 50;

/**
 * A column is `{ title, cell(row), style, sort }`. `identify` gives what tells a row from the others. With a `page`,
 * the headings keep its `sort` and `reverse` parameters.
 */
export function table(columns, rows, identify, { page, sort } = {}) {
  const chosen = page?.parameters.sort ?? sort;
  const isReversed = Boolean(page?.parameters.reverse);
  const head = (column) => {
    const attributes = { class: column.style, scope: "col" };
    if (!column.title) return h("th", attributes, h("span.unseen", "Actions"));
    if (!page || !column.sort) return h("th", attributes, column.title);
    const isChosen = column.sort === chosen;
    const direction = (column.sort === "name") === isReversed ? "descending" : "ascending";
    const onclick = () => page.change({ sort: column.sort, reverse: isChosen && !isReversed ? 1 : null, offset: null });
    return h("th", { ...attributes, "aria-sort": isChosen && direction }, h("button.plain", { onclick }, column.title));
  };
  const line = (row) =>
    row instanceof Node
      ? row
      : h(
          "tr",
          { "data-key": JSON.stringify(identify(row)) },
          columns.map((column) => h("td", { class: column.style }, column.cell(row))),
        );
  return h("div.scroll", h("table", h("thead", h("tr", columns.map(head))), h("tbody", rows.map(line))));
}

/** `previous` and `next` are null where there is no such page. */
export const footer = (summary, previous, next) =>
  h(
    "footer",
    h("span", summary),
    (previous || next) &&
      h(
        "div.row",
        button("Previous", previous, { style: "small", disabled: !previous }),
        button("Next", next, { style: "small", disabled: !next }),
      ),
  );

/** For a list that the page's `offset` parameter moves through. */
export function pager(page, { total, rows }) {
  const offset = Number(page.parameters.offset ?? 0);
  const move = (to) => () => page.change({ offset: to > 0 ? to : null });
  return footer(
    rows.length === 0
      ? `${count(total)} in all`
      : `${count(offset + 1)}–${count(offset + rows.length)} of ${count(total)}`,
    offset > 0 ? move(Math.min(offset, total) - pageSize) : null,
    offset + pageSize < total ? move(offset + pageSize) : null,
  );
}

/** For a list that is read from a place, such as an id. It remembers the way back. */
export class Trail {
  #places = [];

  constructor(onMove) {
    this.onMove = onMove;
  }

  get place() {
    return this.#places.at(-1) ?? null;
  }

  reset() {
    this.#places = [];
  }

  /** `next` is null at the end. */
  footer(summary, next) {
    const back = () => (this.#places.pop(), this.onMove());
    const forward = () => (this.place !== next && this.#places.push(next), this.onMove());
    return footer(summary, this.#places.length > 0 ? back : null, next === null ? null : forward);
  }
}
