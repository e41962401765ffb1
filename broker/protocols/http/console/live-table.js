// A table whose rows are updated in place, so that a refresh keeps the focus and never swaps the button under the pointer.

import { element } from "./dom.js";

/**
 * Each column has a `title`, and either `text(item)` or `node(item)`. A `numeric` one is aligned to the right.
 * A node is made again only when the column's `version(item)` changes.
 */
export class LiveTable {
  #body = element("tbody");
  #rows = new Map();
  #columns;
  #keyOf;

  constructor(columns, keyOf) {
    this.#columns = columns;
    this.#keyOf = keyOf;
    const headings = columns.map(({ title, numeric }) => element(numeric ? "th.numeric" : "th", { scope: "col" }, title));
    this.element = element("table", element("thead", element("tr", headings)), this.#body);
  }

  show(items) {
    const before = this.#rows;
    const inUse = this.#body.matches(":hover, :focus-within");
    this.#rows = new Map();
    for (const item of items) {
      const key = JSON.stringify(this.#keyOf(item));
      if (this.#rows.has(key)) continue;
      const row = before.get(key) ?? this.#newRow();
      if (!before.delete(key) || !inUse) this.#body.append(row);
      this.#columns.forEach((column, at) => fill(row.cells[at], column, item));
      this.#rows.set(key, row);
    }
    for (const gone of before.values()) gone.remove();
    this.element.hidden = !items.length;
  }

  #newRow() {
    return element("tr", this.#columns.map(({ numeric }) => element(numeric ? "td.numeric" : "td")));
  }
}

function fill(cell, { text, node, version = () => "" }, item) {
  const shown = String(text ? text(item) : version(item));
  if (cell.dataset.shown === shown) return;
  cell.dataset.shown = shown;
  cell.replaceChildren(text ? shown : node(item) || "");
}
