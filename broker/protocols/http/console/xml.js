// Shows a message, indented. It is cut into tokens rather than parsed, so the browser never takes it for a document.

import { element } from "./dom.js";
import { number } from "./format.js";

const MAX_CHARACTERS = 6000;
const MAX_LINES = 60;
const MAX_TEXT_LENGTH = 400;
const TOKEN = /<!\[CDATA\[[^]*?(?:\]\]>|$)|<!--[^]*?(?:-->|$)|<\?[^]*?(?:\?>|$)|<(?:"[^"]*"|'[^']*'|[^>"'])*>?|[^<]+/g;
const ATTRIBUTE = /(?<=\s)([^\s=]+)(\s*=\s*)("[^"]*"|'[^']*')/;

const isText = (token) => !token.startsWith("<") || token.startsWith("<![CDATA[");
const abridged = (text) => (text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text);
const isEnd = (token) => token?.startsWith("</");
const isStart = (token) => /^<[^/!?]/.test(token) && !token.endsWith("/>");

/** Renders a message, indented, and highlights the fields whose names are in `asked`. */
export function indented(xml, asked = []) {
  const tokens = (xml.slice(0, MAX_CHARACTERS).match(TOKEN) ?? []).filter((token) => token.trim());
  const wanted = (name) => asked.includes(name.replace(/^.*:/, ""));
  const pre = element("pre");
  let [at, depth] = [0, 0];
  for (let line = 0; at < tokens.length && line < MAX_LINES; line++) {
    const token = tokens[at];
    const count = isStart(token) ? leafLength(tokens, at) : 1;
    if (isEnd(token)) depth = Math.max(0, depth - 1);
    const parts = tokens.slice(at, at + count).flatMap((each) => marked(each, wanted));
    const picked = wanted(/^<([^\s/>!?]*)/.exec(token)?.[1] ?? "");
    pre.append(line ? "\n" : "", "  ".repeat(depth), element(picked ? "span.asked" : "span", parts));
    if (isStart(token) && count === 1) depth++;
    at += count;
  }
  if (at < tokens.length || xml.length > MAX_CHARACTERS) pre.append(`\n… ${number(xml.length)} characters in all`);
  return pre;
}

/** Counts the tokens of the next line. An element that holds only text goes on one line. */
function leafLength(tokens, start) {
  let end = start + 1;
  while (end < tokens.length && isText(tokens[end])) end++;
  return isEnd(tokens[end]) ? end + 1 - start : 1;
}

function marked(token, wanted) {
  if (isText(token)) return [element("span.value", abridged(token.trim()))];
  const [opening, ...rest] = /^<[^/!?]/.test(token) ? token.split(ATTRIBUTE) : [token];
  const parts = [opening];
  for (let at = 0; at < rest.length; at += 4) {
    const [name, sign, value, after] = rest.slice(at, at + 4);
    parts.push(element(wanted(name) ? "span.asked" : "span", name, sign, element("span.value", value)), after);
  }
  return parts;
}
