// The current matches of keyed topics, as a table and a map. The page keeps them by key, and repaints at its own pace.

import { CurrentTable } from "./current-table.js";
import { find } from "./dom.js";
import { events } from "./events.js";
import { flatten } from "./flatten.js";
import { counted, number } from "./format.js";
import { PlaceMap } from "./map.js";
import { fromGeoJson, shapesIn } from "./places.js";
import { sleep } from "./timing.js";

const EVERY = "1s";
const MAX_KEYS = 50_000;
const MAX_LENGTH = 100_000; // of a message whose values are shown
const REPAINT = 200;
const RETRY = 2000;

export class CurrentMatches {
  #items = new Map();
  #watching = null;
  #asked = [];
  #resting = false;
  #outdated = false;
  #table;
  #map;

  constructor(box, why) {
    const choose = (item) => {
      this.#table.chosen = this.#map.chosen = item.id;
      why.choose(item.message, item.headers ?? {});
      this.#paint();
    };
    this.#table = new CurrentTable(this.#items, choose);
    this.#map = new PlaceMap(this.#items, (item) => {
      choose(item);
      this.#table.reveal(item.id);
    });
    box.addEventListener("watch", () => this.#watch(box.valid, box.topic));
  }

  async #watch({ query, sql, fields, areas }, topic) {
    this.#watching?.abort();
    const { signal } = (this.#watching = new AbortController());
    this.#asked = fields;
    this.#items.clear();
    this.#table.start(fields);
    this.#map.start(areas.flatMap(fromGeoJson));
    find("#current").hidden = true;
    while (!signal.aborted) {
      try {
        for await (const { event, data } of events({ query, sql, topic, current: true, every: EVERY }, signal)) {
          if (signal.aborted) return;
          this.#handle(event, data && JSON.parse(data));
        }
      } catch (error) {
        if (signal.aborted) return;
        if (error.status < 500) return void (find("#current").hidden = true); // such as for topics without a key
      }
      if (signal.aborted) return;
      this.#tell("Out of date, as the connection was lost. Trying again.");
      await sleep(RETRY);
    }
  }

  #handle(event, data) {
    if (event === "open" || event === "reset") {
      this.#items.clear();
      this.#table.keysChanged();
      this.#tell("Loading…");
    } else if (event === "set") {
      this.#set(data);
    } else if (event === "gone") {
      this.#items.delete(idOf(data));
      this.#table.keysChanged();
    } else if (event === "live") {
      this.#tell("");
    } else {
      return;
    }
    if (event !== "open") find("#current").hidden = false;
    this.#paint();
  }

  #set(data) {
    const id = idOf(data);
    const values = data.message.length <= MAX_LENGTH ? flatten(data.message) : [];
    if (!this.#items.has(id)) this.#table.keysChanged();
    this.#items.set(id, { ...data, id, values, shapes: shapesIn(values, this.#asked) });
    if (this.#items.size < MAX_KEYS) return;
    this.#watching.abort();
    this.#tell(`Stopped at ${number(MAX_KEYS)} keys. Narrow the query to follow its matches.`);
  }

  #tell(note) {
    find("#current-note").textContent = note;
  }

  async #paint() {
    this.#outdated = true;
    if (this.#resting) return;
    this.#resting = true;
    while (this.#outdated) {
      await new Promise(requestAnimationFrame);
      this.#outdated = false;
      find("#current-count").textContent = counted(this.#items.size, "key");
      this.#table.paint();
      this.#map.paint();
      await sleep(REPAINT);
    }
    this.#resting = false;
  }
}

const idOf = ({ topic, key }) => JSON.stringify([key, topic]);
