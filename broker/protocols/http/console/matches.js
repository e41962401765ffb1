// The live matches. The broker samples them, so the page does the same work at any rate.

import { arrowKeys, element, find } from "./dom.js";
import { events } from "./events.js";
import { counted, number } from "./format.js";
import { card } from "./message.js";
import { sleep } from "./timing.js";

const SAMPLE = 20; // a second
const KEPT = 30;
const REPAINT = 400;
const RETRY = 2000;

export class LiveMatches {
  #list = find("#matches");
  #markStop = arrowKeys(this.#list);
  #waiting = [];
  #paused = false;
  #resting = false;
  #watching = null;
  #fields = [];
  #why;

  constructor(box, why) {
    this.#why = why;
    box.addEventListener("watch", () => this.#watch(box.valid, box.topic));
    find("#pause").addEventListener("click", () => this.#pause(!this.#paused));
    // Nobody can read or choose from a list that moves.
    for (const touch of ["pointerdown", "focusin"]) {
      this.#list.addEventListener(touch, ({ target }) => target.closest(".message") && this.#pause(true));
    }
  }

  async #watch({ query, sql, fields }, topic) {
    this.#watching?.abort();
    const { signal } = (this.#watching = new AbortController());
    [this.#waiting, this.#fields] = [[], fields];
    this.#list.replaceChildren();
    this.#pause(false);
    find("#start").hidden = true;
    find("#pause").hidden = false;
    const seen = { matched: 0, sampled: false };
    while (!signal.aborted) {
      let reason = "the connection was lost";
      try {
        for await (const event of events({ query, sql, topic, sample: SAMPLE }, signal)) {
          if (signal.aborted) return;
          if (event.event === "bye") reason = JSON.parse(event.data).reason;
          else this.#handle(event, seen);
        }
      } catch (error) {
        if (signal.aborted) return;
        if (error.status < 500) return this.#tell("", `Not watching: ${error.message}.`);
      }
      this.#tell("", `Not watching: ${reason}. Trying again; what matches meanwhile is not shown.`);
      await sleep(RETRY);
    }
  }

  #handle({ event, data, id, topic, meta }, seen) {
    if (event === "open") {
      this.#tell("Waiting for a match", "");
    } else if (event === "message") {
      const match = { body: data, position: id, topic, time: new Date(), ...JSON.parse(meta ?? "{}") };
      this.#waiting = [...this.#waiting.slice(1 - KEPT), match];
      this.#paint();
    } else if (event === "sample") {
      this.#count(JSON.parse(data), seen);
    } else if (event === "gap") {
      const { from, to } = JSON.parse(data);
      find("#stream-note").textContent = `The positions from ${from} to ${to} were lost.`;
    } else if (event === "warning") {
      find("#stream-note").textContent = `Note: ${JSON.parse(data).reason}.`;
    }
  }

  #count({ matched, sent, seconds }, seen) {
    seen.matched += matched;
    seen.sampled ||= sent < matched;
    if (!seen.matched) return;
    const flow = `${number(matched / Math.max(seconds, 0.1))} a second · ${counted(seen.matched, "match", "matches")} `;
    const badge = seen.sampled ? element("span.badge.doubt", `a sample: up to ${SAMPLE} a second are shown`) : "";
    find("#flow").replaceChildren(flow, badge);
  }

  #tell(flow, note) {
    find("#flow").textContent = flow;
    find("#stream-note").textContent = note;
  }

  #pause(paused) {
    this.#paused = paused;
    find("#pause").textContent = paused ? "Resume" : "Pause";
    find("#pause").classList.toggle("primary", paused);
    this.#paint();
  }

  async #paint() {
    if (this.#paused || this.#resting || !this.#waiting.length) return;
    const cards = this.#waiting.splice(0).map((each) => card(each, this.#fields, (...chosen) => this.#why.choose(...chosen)));
    this.#list.prepend(...cards.reverse());
    while (this.#list.children.length > KEPT) this.#list.lastChild.remove();
    this.#markStop();
    this.#resting = true;
    await sleep(REPAINT);
    this.#resting = false;
    this.#paint();
  }
}
