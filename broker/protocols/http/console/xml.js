// Shows an XML message indented, and lists its values. It is cut into tokens rather than parsed, so the browser never takes it for a document.

import { element } from "./dom.js";

const TOKEN = /<!\[CDATA\[[^]*?(?:\]\]>|$)|<!--[^]*?(?:-->|$)|<\?[^]*?(?:\?>|$)|<(?:"[^"]*"|'[^']*'|[^>"'])*>?|[^<]+/g;
const ATTRIBUTE = /(?<=\s)([^\s=]+)(\s*=\s*)("[^"]*"|'[^']*')/;
const ATTRIBUTES = new RegExp(ATTRIBUTE, "g");
const ENTITIES = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" };

const isText = (token) => !token.startsWith("<") || token.startsWith("<![CDATA[");
const isEnd = (token) => token?.startsWith("</");
const isStart = (token) => /^<[^/!?]/.test(token) && !token.endsWith("/>");

/** Yields each line's depth and element. `wanted` says whether a name is to be highlighted. */
export function* xmlLines(xml, wanted, abridged) {
  const tokens = (xml.match(TOKEN) ?? []).filter((token) => token.trim());
  let [at, depth] = [0, 0];
  while (at < tokens.length) {
    const token = tokens[at];
    const count = isStart(token) ? leafLength(tokens, at) : 1;
    if (isEnd(token)) depth = Math.max(0, depth - 1);
    const parts = tokens.slice(at, at + count).flatMap((each) => marked(each, wanted, abridged));
    yield [depth, element(wanted(/^<([^\s/>!?]*)/.exec(token)?.[1] ?? "") ? "span.asked" : "span", parts)];
    if (isStart(token) && count === 1) depth++;
    at += count;
  }
}

/** Counts the tokens of the next line. An element that holds only text goes on one line. */
function leafLength(tokens, start) {
  let end = start + 1;
  while (end < tokens.length && isText(tokens[end])) end++;
  return isEnd(tokens[end]) ? end + 1 - start : 1;
}

function marked(token, wanted, abridged) {
  if (isText(token)) return [element("span.value", abridged(token.trim()))];
  const [opening, ...rest] = /^<[^/!?]/.test(token) ? token.split(ATTRIBUTE) : [token];
  const parts = [opening];
  for (let at = 0; at < rest.length; at += 4) {
    const [name, sign, value, after] = rest.slice(at, at + 4);
    parts.push(element(wanted(name) ? "span.asked" : "span", name, sign, element("span.value", value)), after);
  }
  return parts;
}

/** Yields each attribute, and the text of each element that has some, as `flatten` describes. Paths omit the root. */
export function* xmlValues(xml) {
  const open = [];
  for (const token of xml.match(TOKEN) ?? []) {
    if (isText(token)) {
      if (open.length) open.at(-1).text += token.startsWith("<") ? token.slice(9, -3) : unescaped(token);
    } else if (isEnd(token)) {
      const { parent, name, text } = open.pop() ?? {};
      if (text?.trim()) yield { parent, name, value: text.trim() };
    } else if (/^<[^!?]/.test(token)) {
      const [parent = { path: "" }, name] = [open.at(-1), localName(/^<([^\s/>]*)/.exec(token)[1])];
      const path = open.length ? [parent.path, name].filter(Boolean).join("/") : "";
      const made = { parent, name, path, text: "" };
      for (const [, attribute, , quoted] of token.matchAll(ATTRIBUTES)) {
        if (!attribute.startsWith("xmlns")) yield { parent: made, name: `@${localName(attribute)}`, value: unescaped(quoted.slice(1, -1)) };
      }
      if (isStart(token)) open.push(made);
    }
  }
}

const localName = (name) => name.slice(name.indexOf(":") + 1);

const unescaped = (text) =>
  text.replace(/&(?:#(x?[\da-f]+)|(lt|gt|amp|quot|apos));/gi, (whole, code, name) =>
    name ? (ENTITIES[name] ?? whole) : String.fromCodePoint(Number(`0${code}`)),
  );
