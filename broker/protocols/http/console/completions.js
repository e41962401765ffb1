// Offers the stream's field names as they are typed, and after `Field =` its values.

import { element, find } from "./dom.js";
import { writeField, writeValue } from "./writing.js";

const MOST = 8;
const WORD = /[\p{L}\p{N}_.-]*$/u;
const COMPARISON = /([\p{L}\p{N}_.-]+)`?\s*(?:[=!%<>]=?|<>)\s*$/u;
const BEFORE_FIELD = /(^|[&|([{,/@$]|\b(and|or|not|all|exists)\s)\s*$/i;

export class Completions {
  /** The fields to offer. Each has a `name`, its `types` and `samples`. */
  fields = [];
  #list = find("#completions");
  #offers = [];
  #active = -1;
  #typed = "";
  #input;
  #isSql;

  constructor(input, isSql) {
    this.#input = input;
    this.#isSql = isSql;
    input.addEventListener("input", () => this.#offer());
    input.addEventListener("keydown", (event) => this.#press(event));
    for (const leaving of ["blur", "click"]) input.addEventListener(leaving, () => this.close());
  }

  close() {
    this.#show([], -1);
  }

  #offer(unprompted = true) {
    const before = this.#input.value.slice(0, this.#input.selectionStart).slice(-500);
    const typed = (this.#typed = WORD.exec(before)[0]);
    const context = before.slice(0, before.length - typed.length);
    const rank = ({ word }) => word.toLowerCase().indexOf(typed.toLowerCase());
    const wanted = typed || !unprompted || /[=!]\s*$/.test(context);
    const offers = wanted ? this.#candidates(context).filter((each) => rank(each) >= 0 && each.word !== typed) : [];
    this.#show(offers.sort((a, b) => rank(a) - rank(b)).slice(0, MOST), -1);
  }

  #candidates(context) {
    const sql = this.#isSql();
    const compared = COMPARISON.exec(context)?.[1];
    if (compared) {
      const samples = this.fields.find(({ name }) => name === compared)?.samples ?? [];
      return samples.map((word) => ({ word, text: writeValue(word, sql), detail: "seen lately" }));
    }
    return (BEFORE_FIELD.test(context) ? this.fields : []).map(({ name, types, samples }) => ({
      word: name,
      text: writeField(name, sql),
      detail: [types[0], samples.join(", ")].filter(Boolean).join(" · "),
    }));
  }

  #press(event) {
    const count = this.#offers.length;
    if (event.key === "ArrowDown" && !count) return this.#offer(false);
    if (!count || event.isComposing) return;
    if (event.key === "ArrowDown") this.#show(this.#offers, (this.#active + 1) % count);
    else if (event.key === "ArrowUp") this.#show(this.#offers, (Math.max(this.#active, 0) + count - 1) % count);
    else if (event.key === "Tab" && !event.shiftKey && (this.#typed || this.#active >= 0)) this.#take(Math.max(this.#active, 0));
    else if (event.key === "Enter" && this.#active >= 0) this.#take(this.#active);
    else if (event.key === "Escape") this.close();
    else return ["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key) && this.close();
    event.preventDefault();
  }

  #take(index) {
    const end = this.#input.selectionStart;
    this.#input.setRangeText(this.#offers[index].text, end - this.#typed.length, end, "end");
    this.#input.dispatchEvent(new Event("input"));
    this.close();
  }

  #show(offers, active) {
    [this.#offers, this.#active] = [offers, active];
    const options = offers.map(({ text, detail }, index) => {
      const attributes = { id: `completion-${index}`, role: "option", "aria-selected": index === active };
      const option = element("li", attributes, element("code.clip", text), element("span.quiet.clip", detail));
      option.addEventListener("mousedown", (event) => {
        event.preventDefault(); // the box keeps the focus
        this.#take(index);
      });
      return option;
    });
    this.#list.replaceChildren(...options);
    this.#list.hidden = !offers.length;
    this.#input.setAttribute("aria-activedescendant", options[active]?.id ?? "");
  }
}
