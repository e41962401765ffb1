// A list that is updated in place. Rows are reused, which keeps the focus and what is unfolded.

export class KeyedList {
  #rows = new Map();
  #end;
  #newRow;

  /** The rows stand before the element `end`. `newRow(item)` returns an object with `element` and `update(item)`. */
  constructor(end, newRow) {
    this.#end = end;
    this.#newRow = newRow;
  }

  /** Shows the items, whose order never changes. `identify(item)` returns the values that make a row the same. */
  show(items, identify) {
    const before = this.#rows;
    this.#rows = new Map();
    let following = this.#end;
    for (const item of items.toReversed()) {
      const key = JSON.stringify(identify(item));
      const row = before.get(key) ?? this.#newRow(item);
      if (!before.delete(key)) following.before(row.element);
      row.update(item);
      this.#rows.set(key, row);
      following = row.element;
    }
    for (const gone of before.values()) gone.element.remove();
  }
}
