// The pieces that pages are made of.

import { link } from "./address.js";
import { fromText, isWhole, name, toText } from "./bytes.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

export const brand = () => h("a.brand", { href: link("") }, h("img", { src: "icon.svg", alt: "" }), "Millrace");
export const badge = (text, tone = "muted") => h("span.badge", { class: tone }, text);
export const banner = (tone, ...text) =>
  h("div.banner", { class: tone }, icon(tone === "good" ? "check" : "alert"), h("span", text));

export function heading({ title, note, trail = [], tools }) {
  const steps =
    trail.length > 0 &&
    h(
      "div.trail",
      trail.map((step) => [step, h("span", "/")]),
    );
  return h("div.heading", h("div", steps, h("h1", title), note && h("p", note)), tools && h("div.row", tools));
}

export const card = (title, tools, ...body) => h("section.card", h("header", h("h2", title), tools), body);

export const empty = (picture, title, text, example) =>
  h("div.empty", icon(picture), h("h2", title), text && h("p", text), example && h("code", example));

export const loading = () => h("div.empty", h("p", "Loading…"));

/** Each is `[label, value, note, tone]`. */
export const tiles = (...all) =>
  h(
    "dl.card.tiles",
    all
      .filter(Boolean)
      .map(([label, value, note, tone]) =>
        h("div.tile", h("dt", label), h("dd", h("strong", { class: tone }, value), h("small", note))),
      ),
  );

/** Each is `[label, value]`. */
export const facts = (...all) =>
  h(
    "dl.facts",
    all.filter(Boolean).map(([label, value]) => [h("dt", label), h("dd", value)]),
  );

export const button = (label, onclick, { style, picture, disabled } = {}) =>
  h("button.button", { type: "button", class: style, onclick, disabled }, picture && icon(picture), label);

/** `choices` are `[value, label]`. */
export const segments = (label, choices, chosen, choose) =>
  h(
    "div.segments",
    { role: "group", "aria-label": label },
    choices.map(([value, text]) =>
      h("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) }, text),
    ),
  );

/** Keeps the page's `search` parameter, and goes back to the first page of results. */
export function searchBox(page, label) {
  let timer;
  page.onLeave(() => clearTimeout(timer));
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => page.change({ search: fromText(target.value) || null, offset: null, from: null }), 150);
  };
  const value = toText(page.parameters.search ?? "");
  return h(
    "div.search",
    icon("search"),
    h("input", { type: "search", placeholder: label, "aria-label": label, value, oninput }),
  );
}

export const noMatch = () => empty("search", "Nothing matches", "Try another name, or a part of one.");

const linkIf = (isPossible, href, bytes) => (isPossible ? h("a", { href }, name(bytes)) : name(bytes));
export const queueLink = ({ db, key }) => linkIf(isWhole(key), link("queue", { db, key }), key);
export const groupLink = ({ db, key, group }) =>
  linkIf(isWhole(key) && isWhole(group), link("group", { db, key, group }), group);

export const databaseBadge = (db) => Number(db) > 0 && badge(`db ${db}`);
export const typeName = (type) => ({ zset: "sorted set", none: "limit only" })[type] ?? type;
/** A figure that is faint while it is zero. */
export const figure = (value, format, tone) => h("span", { class: value ? tone : "muted" }, format(value));
