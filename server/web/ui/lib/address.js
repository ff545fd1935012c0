// A page's address is `#/path?name=bytes&...`.

import { fromUrl, toUrl } from "./bytes.js";

export function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== null);
  return given.length === 0 ? "" : `?${given.map(([name, value]) => `${name}=${toUrl(String(value))}`).join("&")}`;
}

export const link = (path, parameters = {}) => `#/${path}${query(parameters)}`;

export function current() {
  const [path, search] = location.hash.slice(2).split("?");
  const pairs = search ? search.split("&").map((pair) => pair.split("=")) : [];
  return { path, parameters: Object.fromEntries(pairs.map(([name, value = ""]) => [name, fromUrl(value)])) };
}

/** Changes some parameters without leaving the page, so that a reload or a shared link shows the same. */
export function amend(changes) {
  const { path, parameters } = current();
  history.replaceState(null, "", link(path, { ...parameters, ...changes }));
}
