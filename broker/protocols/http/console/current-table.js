// The table of current matches, in the order of their keys. Only the rows in sight exist, so its length costs nothing.

import { button, element, find } from "./dom.js";
import { pathOf } from "./flatten.js";

const ROW_HEIGHT = 28; // as in current.css
const ROWS = 24;
const MAX_COLUMNS = 8;
const SAMPLED = 20; // messages from which the columns are chosen

const byKey = new Intl.Collator("en", { numeric: true }).compare;

export class CurrentTable {
  #scroller = find("#current .table");
  #body = find("#current tbody");
  #items;
  #onChoose;
  #asked = [];
  #columns = [];
  #ids = [];
  #sorted = true;
  chosen = null;

  constructor(items, onChoose) {
    [this.#items, this.#onChoose] = [items, onChoose];
    this.#scroller.addEventListener("scroll", () => this.paint());
  }

  /** Begins with a new query, whose fields come first. */
  start(asked) {
    [this.#asked, this.#columns, this.#ids, this.chosen] = [asked, [], [], null];
    this.#body.replaceChildren();
    find("#current thead").replaceChildren();
  }

  keysChanged() {
    this.#sorted = false;
  }

  reveal(id) {
    this.#scroller.scrollTop = (this.#ids.indexOf(id) - 3) * ROW_HEIGHT;
  }

  paint() {
    if (!this.#sorted) this.#sort();
    const first = Math.max(0, Math.min(Math.floor(this.#scroller.scrollTop / ROW_HEIGHT), this.#ids.length - ROWS));
    const shown = this.#ids.slice(first, first + ROWS).map((id) => this.#items.get(id));
    this.#addColumns(shown.slice(0, SAMPLED));
    const table = this.#body.parentElement;
    table.setAttribute("aria-rowcount", this.#ids.length + 1);
    table.style.setProperty("--above", `${first * ROW_HEIGHT}px`);
    table.style.setProperty("--below", `${(this.#ids.length - first - shown.length) * ROW_HEIGHT}px`);
    while (this.#body.rows.length > shown.length) this.#body.lastChild.remove();
    shown.forEach((item, at) => this.#fill(this.#body.rows[at] ?? this.#addRow(), item, first + at));
  }

  /** Sorts the old order with the new keys after it, which takes about one comparison for each old key. */
  #sort() {
    const kept = new Set(this.#ids.filter((id) => this.#items.has(id)));
    for (const id of this.#items.keys()) kept.add(id);
    [this.#ids, this.#sorted] = [[...kept].sort(byKey), true];
  }

  #addColumns(items) {
    if (this.#columns.length === MAX_COLUMNS) return;
    const values = items.flatMap(({ key, values }) => values.filter(({ value }) => !key.includes(value)));
    const isAsked = (path) => path.split(/[/@.]/).some((name) => this.#asked.includes(name));
    const paths = [...new Set(values.map(columnOf))].filter((path) => !this.#columns.includes(path));
    if (!paths.length && find("#current thead").rows.length) return;
    this.#columns = [...this.#columns, ...paths.filter(isAsked), ...paths.filter((path) => !isAsked(path))].slice(0, MAX_COLUMNS);
    const headings = ["Key", ...this.#columns].map((name) => element("th", { scope: "col" }, name));
    find("#current thead").replaceChildren(element("tr", headings));
  }

  #addRow() {
    const row = element("tr", element("td", button("button.plain", "", () => this.#onChoose(row.item))));
    return this.#body.appendChild(row);
  }

  #fill(row, item, index) {
    row.item = item;
    row.setAttribute("aria-rowindex", index + 2);
    row.classList.toggle("chosen", item.id === this.chosen);
    write(row.cells[0].firstChild, item.key.join(", "));
    row.cells[0].title = `${item.topic} · #${item.position}`;
    this.#columns.forEach((path, at) => {
      write(row.cells[at + 1] ?? row.insertCell(), item.values.find((each) => columnOf(each) === path)?.value ?? "");
    });
  }
}

/** An attribute and a key of JSON with the same name share a column. */
const columnOf = (value) => pathOf(value).replace("@", "");

/** Leaves equal text alone, so that it can be selected while the rest changes. */
function write(node, text) {
  if (node.textContent !== text.slice(0, 200)) node.textContent = text.slice(0, 200);
}
