// One message as a card, live or stored.

import { button, element, find } from "./dom.js";
import { clock, number } from "./format.js";
import { isJson, jsonLines } from "./json.js";
import { xmlLines } from "./xml.js";

const MAX_CHARACTERS = 6000;
const MAX_LINES = 60;
const MAX_TEXT_LENGTH = 400;

const abridged = (text) => (text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text);

export function card({ body, position, topic, time, headers = {} }, asked, onChoose) {
  const choose = () => {
    find(".message.chosen")?.classList.remove("chosen");
    made.classList.add("chosen");
    onChoose(body, headers);
  };
  const facts = [clock(time), topic, `#${position}`].filter(Boolean).join(" · ");
  const heading = element("div.row", element("span.clip.spring", facts), button("button.plain", "Why?", choose));
  const listed = abridged(Object.entries(headers).map(([name, value]) => `^${name} = ${value}`).join(" · "));
  const made = element("li.message", heading, listed && element("p.quiet.headers", listed), indented(body, asked));
  return made;
}

/** Renders a message, indented, and highlights the fields whose names are in `asked`. */
export function indented(message, asked = []) {
  const names = isJson(message) ? asked.flatMap((name) => name.split(".")) : asked;
  const wanted = (name) => names.includes(name.replace(/^.*:/, ""));
  const lines = (isJson(message) ? jsonLines : xmlLines)(message.slice(0, MAX_CHARACTERS), wanted, abridged);
  const pre = element("pre");
  let count = 0;
  for (const [depth, line] of lines) {
    if (++count > MAX_LINES) break;
    pre.append(count > 1 ? "\n" : "", "  ".repeat(depth), line);
  }
  if (count > MAX_LINES || message.length > MAX_CHARACTERS) pre.append(`\n… ${number(message.length)} characters in all`);
  return pre;
}
