// Lists the stream's fields, and example queries made from them.

import { call } from "./api.js";
import { arrowKeys, button, element, find } from "./dom.js";
import { poll } from "./timing.js";
import { writeField, writeValue } from "./writing.js";

const MAX_CHIPS = 24;

export function startFields(box) {
  const markStop = arrowKeys(find("#fields"));
  let shown = null;
  poll(3000, async () => {
    const fields = (box.completions.fields = byName((await call("fields")).items));
    const names = fields.map(({ name }) => name).sort().join(" ");
    if (names === shown) return; // so that a button does not move just before it is pressed
    shown = names;
    const leaves = fields.filter(({ types }) => types[0] !== "group");
    find("#fields").replaceChildren(...chips(leaves, box));
    markStop();
    const offer = (query) => button("button", query, () => box.run({ query }));
    find("#examples").replaceChildren(...examples(leaves).map(offer));
  });
}

/** Groups the rows by field name. Samples that were cut short are dropped, as no query would match them. */
function byName(rows) {
  const whole = (sample) => !/(…|\.\.\.)$/.test(sample);
  const named = new Map();
  for (const row of rows) {
    if (!named.has(row.name)) named.set(row.name, { ...row, samples: row.samples.filter(whole) });
  }
  return [...named.values()];
}

function chips(fields, box) {
  if (!fields.length) return [element("span.quiet", "The stream's fields appear here once messages flow.")];
  const chip = ({ name, path, types, samples }) =>
    button("button", name, () => box.insert(writeField(name, box.sql)), {
      title: `${path} (${types.join(", ")})\n${samples.join("\n")}`,
    });
  const more = fields.length - MAX_CHIPS;
  return [...fields.slice(0, MAX_CHIPS).map(chip), more > 0 ? element("span.quiet", `and ${more} more, as you type`) : ""];
}

function examples(fields) {
  const condition = (type, sign) => {
    const fitting = fields.filter(({ types, samples }) => types[0] === type && samples.length);
    const field = fitting.find(({ path }) => !path.includes("@")) ?? fitting[0]; // attributes are often ids
    return field && `${writeField(field.name)} ${sign} ${writeValue(field.samples[0])}`;
  };
  return [condition("text", "="), condition("number", ">"), "*"].filter(Boolean);
}
