// Saved queries: saving the one in the box, and the list of those that the user may see.

import { call } from "./api.js";
import { element, find } from "./dom.js";
import { KeyedList } from "./keyed-list.js";
import { SavedQuery } from "./saved-query.js";
import { latest, poll } from "./timing.js";

const MOST = 200;

export class SavedQueries {
  #form = find("#saved form");
  #note = element("li.quiet");
  #list = new KeyedList(this.#note, (item) => new SavedQuery(item, this.#context));
  #refresh = latest(0, (signal) => this.#load(signal));
  #context;

  constructor(box, why, me) {
    this.#context = { box, why, me, attempt: (work) => this.#attempt(work) };
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#attempt(() => this.#save(box));
    });
    find("#saved .queries").append(this.#note);
    poll(2000, () => this.#refresh());
  }

  async #save(box) {
    const { name, destination } = this.#form.elements;
    const valid = await box.checked();
    if (!valid) throw new Error("Type a valid query first: the one in the box is saved.");
    const { query, sql } = valid;
    await call("queries.add", { name: name.value.trim(), query, sql, topic: box.topic, to: destination.value || null });
    name.value = "";
  }

  async #attempt(work) {
    const problem = await work().then(() => "", (error) => error.message);
    find("#saved > .problem").textContent = problem;
    await this.#refresh();
  }

  async #load(signal) {
    try {
      const { items, next } = await call("queries.list", { limit: MOST }, signal);
      if (!this.#form.elements.destination.length) await this.#offerDestinations(signal);
      if (signal.aborted) return;
      this.#list.show(items, ({ user, name, created, query, sql, topic }) => [user, name, created, query, sql, topic]);
      this.#tell(next ? `These are the first ${MOST}; seshat-broker queries list shows all.` : items.length ? "" : "None yet.");
    } catch (error) {
      if (error.code === "no-data-dir") this.#form.hidden = true;
      if (error.code) this.#tell(this.#form.hidden ? "Start the broker with --data-dir to save queries." : error.message);
    }
  }

  async #offerDestinations(signal) {
    const { items } = await call("destinations.list", {}, signal);
    const options = items.map(({ name }) => new Option(`To ${name}`, name));
    this.#form.elements.destination.replaceChildren(new Option("Store only", ""), ...options);
  }

  #tell(text) {
    this.#note.textContent = text;
    this.#note.hidden = !text;
  }
}
