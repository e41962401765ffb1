// Explains why the query in the box matches a message, or does not. It follows both as they are edited.

import { call } from "./api.js";
import { element, find } from "./dom.js";
import { number } from "./format.js";
import { latest } from "./timing.js";

const VERDICTS = { true: ["good", "true"], false: ["bad", "false"], null: ["doubt", "unknown"] };
const OUTCOMES = {
  true: "This message matches.",
  false: "This message does not match.",
  null: "This message does not match: a value is missing or unreadable, and only true delivers.",
};
const HEADINGS = { and: "all of these", or: "any of these", not: "the opposite of this" };

export class Why {
  #message = find("#why textarea");
  #update = latest(250, async (signal) => {
    const parts = await this.#answer(signal).catch((error) => [element("p.problem", error.message)]);
    if (!signal.aborted) find("#why .answer").replaceChildren(...parts);
  });
  #box;
  #headers = {}; // of the match that was chosen

  constructor(box) {
    this.#box = box;
    box.addEventListener("checked", () => this.#update(0));
    this.#message.addEventListener("input", () => this.#update());
    this.#update(0);
  }

  async choose(body, headers = {}) {
    this.#headers = headers;
    this.#message.value = body;
    await this.#update(0);
    find("#why").scrollIntoView({ block: "nearest" });
  }

  async #answer(signal) {
    const message = this.#message.value;
    if (!message.trim()) return [element("p.quiet", "See each condition, the values that it found and its verdict.")];
    if (!this.#box.valid) return [element("p.quiet", "Type a valid query to try on this message.")];
    const { query, sql } = this.#box.valid;
    const explanation = await call("explain", { query, sql, message, headers: this.#headers }, signal);
    const [tone] = VERDICTS[explanation.verdict];
    return [element(`p.outcome.${tone}`, OUTCOMES[explanation.verdict]), reasons([explanation])];
  }
}

const reasons = (parts) => parts.length > 0 && element("ul.reasons", parts.map(reason));

function reason({ kind, text, verdict, findings, parts }) {
  const [tone, word] = VERDICTS[verdict];
  const what = parts.length && HEADINGS[kind] ? element("span", HEADINGS[kind]) : element("code", text);
  const heading = element("div.row", element(`span.badge.${tone}`, word), what);
  return element("li", heading, findings.map(finding), reasons(parts));
}

function finding({ field, count, values, unreadable, hint, mistake }) {
  const listed = (some) => element("code", some.map((value) => value || '""').join(", "));
  if (!count) return element("p.quiet", `${field} has no value here.`, hint && ` Did you mean ${hint}?`);
  return element(
    "p.quiet",
    `${field} is `,
    listed(values),
    count > values.length && ` and ${number(count - values.length)} more`,
    mistake && element("span.warning", `; ${mistake}`),
    unreadable.length > 0 && element("span.warning", "; not of the type compared: ", listed(unreadable)),
  );
}
