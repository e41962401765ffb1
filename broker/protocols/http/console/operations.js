// The operator's tables, one at a time. Only the one that is shown is fetched.

import { arrowKeys, button, find } from "./dom.js";
import { number } from "./format.js";
import { LiveTable } from "./live-table.js";
import { viewsFor } from "./operations-views.js";
import { latest, sleep } from "./timing.js";

const INTERVAL = 2000;
const IDLE_FACTOR = 20; // a list of a million subscriptions takes a while, and must not become a load itself

export class Operations {
  #refresh = latest(0, (signal) => this.#load(signal));
  #view;
  #table;

  constructor(me) {
    const tabs = find("#operations [role=tablist]");
    const markStop = arrowKeys(tabs);
    for (const view of viewsFor(me, (question, work) => this.#attempt(question, work))) {
      const tab = button("button.plain", view.title, () => {
        for (const each of tabs.children) each.setAttribute("aria-selected", each === tab);
        markStop(tab);
        this.#choose(view);
      }, { role: "tab" });
      tabs.append(tab);
    }
    tabs.firstChild.click();
    this.#keepFresh();
  }

  #choose(view) {
    this.#view = view;
    this.#table = new LiveTable(view.columns, view.key);
    this.#table.show([]);
    find("#operations .table").replaceChildren(this.#table.element);
    find("#operations .table").setAttribute("aria-label", view.title);
    find("#operations .note").textContent = find("#operations .problem").textContent = "";
    this.#refresh();
  }

  async #keepFresh() {
    for (let took = 0; ; ) {
      await sleep(Math.max(INTERVAL, IDLE_FACTOR * took));
      const started = performance.now();
      if (!document.hidden) await this.#refresh();
      took = Math.min(performance.now() - started, INTERVAL);
    }
  }

  async #load(signal) {
    const note = find("#operations .note");
    try {
      const { items, total, next } = await this.#view.load(signal);
      if (signal.aborted) return;
      this.#table.show(items);
      const more = total > items.length || next;
      const first = `These are the first ${items.length}${total ? ` of ${number(total)}` : ""}`;
      note.textContent = more ? `${first}; seshat-broker ${this.#view.command} shows more.` : items.length ? "" : "None.";
    } catch (error) {
      if (error.code && !signal.aborted) note.textContent = error.message;
    }
  }

  async #attempt(question, work) {
    if (!confirm(question)) return;
    find("#operations .problem").textContent = await work().then(() => "", (error) => error.message);
    await this.#refresh();
  }
}
