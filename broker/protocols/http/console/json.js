// Shows a JSON message, indented. It is cut into tokens rather than parsed, so every number keeps its digits.

import { element } from "./dom.js";

const TOKEN = /"(?:[^"\\]|\\.)*"?|[{}[\],:]|[^\s"{}[\],:]+/g;

const opens = (token) => token === "{" || token === "[";
const closes = (token) => token === "}" || token === "]";

export const isJson = (message) => /^\s*\{/.test(message);

/** Yields each line's depth and element. `wanted` says whether a name is to be highlighted. */
export function* jsonLines(json, wanted, abridged) {
  const tokens = json.match(TOKEN) ?? [];
  let [at, depth] = [0, 0];
  while (at < tokens.length) {
    const key = tokens[at + 1] === ":" ? tokens[at] : "";
    at += key ? 2 : 0;
    const value = tokens.slice(at, (at += valueLength(tokens, at)));
    const comma = tokens[at] === "," ? tokens[at++] : "";
    const text = value.join("").replace(/("(?:[^"\\]|\\.)*")|,/g, (found, string) => string ?? ", ");
    const isBracket = value.length === 1 && (opens(text) || closes(text));
    const shown = isBracket ? text : element("span.value", abridged(text));
    if (closes(text)) depth = Math.max(0, depth - 1);
    yield [depth, element(namesOf(key).some(wanted) ? "span.asked" : "span", key && `${key}: `, shown, comma)];
    if (opens(text)) depth++;
  }
}

/** Counts the tokens of the next line's value. An empty object, or an array of plain values, goes on one line. */
function valueLength(tokens, start) {
  if (tokens[start] === "{") return tokens[start + 1] === "}" ? 2 : 1;
  let end = start + 1;
  while (tokens[start] === "[" && end < tokens.length && !opens(tokens[end]) && !closes(tokens[end])) end++;
  return tokens[start] === "[" && closes(tokens[end]) ? end + 1 - start : 1;
}

/** The names that a query has for a key, near enough for highlighting. */
const namesOf = (key) => (key ? key.slice(1, -1).replace(/^@/, "").replace(/[^\p{L}\p{N}_.:-]/gu, "_").split(".") : []);
