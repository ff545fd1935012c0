// Names and payloads are bytes. Here they are strings with one character for each byte, or `{ start, size }` if the
// server has cut them.

import { h } from "./dom.js";
import { size } from "./format.js";

export const isWhole = (bytes) => typeof bytes === "string";
export const startOf = (bytes) => (isWhole(bytes) ? bytes : bytes.start);
export const sizeOf = (bytes) => (isWhole(bytes) ? bytes.length : bytes.size);
export const fromText = (text) =>
  Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");

const hex = (character) => character.charCodeAt(0).toString(16).padStart(2, "0");
export const toUrl = (bytes) => bytes.replace(/[^\w.:~-]/g, (byte) => `%${hex(byte)}`);
export const fromUrl = (text) =>
  text.replace(/%([\da-f]{2})/gi, (_, digits) => String.fromCharCode(parseInt(digits, 16)));

const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const pieces = /[ -~]+|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[^]/g;

/** Null unless it is UTF-8. */
export function toText(bytes) {
  try {
    return strictUtf8.decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
  } catch {
    return null;
  }
}

/** What cannot be seen, is no text or would reorder its neighbours is spelt out, so that no name passes for another. */
function spell(bytes, keepsLines) {
  const runs = [];
  for (const [piece] of bytes.matchAll(pieces)) {
    const text = piece >= "\x80" && piece.length === 1 ? null : toText(piece);
    const isPlain = text !== null && (!/[\p{C}\p{Zl}\p{Zp}]/u.test(text) || (keepsLines && "\n\t".includes(text)));
    if (runs.at(-1)?.isPlain !== isPlain) runs.push({ isPlain, text: "" });
    runs.at(-1).text += isPlain ? text : Array.from(piece, (byte) => `\\x${hex(byte)}`).join("");
  }
  return runs;
}

function show(bytes, keepsLines = false) {
  if (bytes === "") return h("span.escape", "empty");
  const runs = spell(startOf(bytes), keepsLines);
  // A large binary payload would take a hundred thousand elements.
  const parts = runs.map(({ isPlain, text }, index) => (isPlain || index > 2000 ? text : h("span.escape", text)));
  return [parts.length > 2000 ? [parts.slice(0, 2001), parts.slice(2001).join("")] : parts, !isWhole(bytes) && "…"];
}

export const plainText = (bytes) => spell(startOf(bytes), false).reduce((all, run) => all + run.text, "");
export const name = (bytes) => h("span.name", { title: plainText(bytes) }, show(bytes));

/** One line of words, each of which may be long. */
export function preview(words) {
  const shortened = (word) => (sizeOf(word) > 200 ? { start: startOf(word).slice(0, 200) } : word);
  return h(
    "span.preview",
    words.map((word) => [word instanceof Node ? word : show(shortened(word)), " "]),
  );
}

/** Indents JSON without parsing it into values, which would round its numbers. Null if it is not JSON. */
function indented(bytes) {
  if (!isWhole(bytes) || !/^[[{]/.test(bytes)) return null;
  try {
    JSON.parse(bytes);
  } catch {
    return null;
  }
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, 20))}`;
  return bytes.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[[\]{},:]|[ \t\r\n]+/g, (token) => {
    if (token === "{" || token === "[") return (++depth, token + newLine());
    if (token === "}" || token === "]") return (--depth, newLine() + token);
    return token === "," ? token + newLine() : token === ":" ? ": " : token.trim();
  });
}

export function payload(label, bytes) {
  const json = indented(bytes);
  const extent = isWhole(bytes) ? size(bytes.length) : `the first ${size(bytes.start.length)} of ${size(bytes.size)}`;
  return h(
    "div.payload",
    h("div.line.muted", label, h("span", "·"), h("span", extent, json && ", indented")),
    h("pre", show(json ?? bytes, true)),
  );
}
