// The query box. The broker checks what is typed, and the box marks what it finds.

import { call } from "./api.js";
import { Completions } from "./completions.js";
import { element, find } from "./dom.js";
import { latest } from "./timing.js";

/** Dispatches "checked" when `valid` is up to date, and "watch" when the user runs a valid query. */
export class QueryBox extends EventTarget {
  #form = find("#query-form");
  #input = find("#query");
  #submitted = false;
  #check = latest(250, (signal) => this.#ask(signal));
  completions = new Completions(this.#input, () => this.#form.elements.sql.checked);
  /** The query as last checked, with the `fields` and `areas` that it names, or null if it is empty or wrong. */
  valid = null;

  constructor() {
    super();
    this.#input.addEventListener("input", () => this.#changed());
    this.#form.elements.sql.addEventListener("change", () => this.#changed());
    this.#input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.defaultPrevented) return;
      event.preventDefault();
      this.#form.requestSubmit();
    });
    this.#form.addEventListener("submit", async (event) => {
      event.preventDefault();
      this.completions.close();
      this.#submitted = true;
      if (await this.checked()) this.dispatchEvent(new Event("watch"));
    });
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
      event.preventDefault();
      this.focus();
    });
    this.#mark();
  }

  get topic() {
    return this.#form.elements.topic.value.trim() || "*";
  }

  get sql() {
    return this.#form.elements.sql.checked;
  }

  /** Checks the query at once, and returns `valid`. */
  checked() {
    return this.#check(0);
  }

  focus() {
    this.#input.focus();
  }

  insert(text) {
    const { value, selectionStart, selectionEnd } = this.#input;
    const space = /[^\s([/$]$/.test(value.slice(0, selectionStart)) ? " " : "";
    this.#input.setRangeText(`${space}${text} `, selectionStart, selectionEnd, "end");
    this.focus();
    this.#changed();
  }

  run({ query, sql = false, topic = this.topic }) {
    this.#input.value = query;
    this.#form.elements.sql.checked = sql;
    this.#form.elements.topic.value = topic;
    this.#mark();
    this.#form.requestSubmit();
  }

  #changed() {
    this.#submitted = false;
    this.#mark();
    this.#check();
  }

  async #ask(signal) {
    const asked = { query: this.#input.value, sql: this.sql };
    let answer = { unknown: [] };
    if (asked.query.trim()) {
      answer = await call("check", { ...asked, topic: this.topic }, signal).catch((error) => ({ error: { reason: error.message } }));
    }
    if (signal.aborted) return null;
    this.valid = answer.fields && !answer.error ? { ...asked, fields: answer.fields, areas: answer.areas } : null;
    this.#report(asked.query, answer);
    this.dispatchEvent(new Event("checked"));
    return this.valid;
  }

  #report(query, { error, unknown }) {
    const note = find("#query-note");
    const unfinished = !this.#submitted && error?.column > [...query.trimEnd()].length; // no mistake yet
    this.#input.setAttribute("aria-invalid", Boolean(error));
    note.className = unfinished ? "quiet" : error ? "problem" : "warning";
    if (error?.column) {
      const start = [...query].slice(0, error.column - 1).join("").length; // columns count code points
      this.#mark(unfinished ? "next" : "bad", start, /^([\p{L}\p{N}_]+|[^]|)/u.exec(query.slice(start))[0].length);
      note.textContent = `Column ${error.column}: ${error.reason}`;
    } else if (error) {
      note.textContent = error.reason;
    } else {
      const start = unknown.length ? query.indexOf(unknown[0].name) : -1;
      if (start >= 0) this.#mark("doubt", start, unknown[0].name.length);
      note.textContent = unknown.map(({ name, near }) => `No recent message has ${name}. Did you mean ${near}?`).join(" ");
      if (!unknown.length && this.valid && !this.#submitted) {
        note.className = "quiet";
        note.textContent = "Press Enter to watch this query.";
      }
    }
  }

  #mark(kind, start = 0, length = 0) {
    const text = `${this.#input.value} `; // the end of a query can be marked too
    const end = kind ? start + Math.max(1, length) : start;
    const mark = kind ? element(`mark.${kind}`, text.slice(start, end)) : "";
    find(".marks").replaceChildren(text.slice(0, start), mark, text.slice(end));
  }
}
