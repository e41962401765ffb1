// Lists the values of a message, each with its path, for a table or a map.

import { isJson } from "./json.js";
import { xmlValues } from "./xml.js";

/** Returns `{parent, name, value}` for each value. `parent` is one object for all values of the same element. */
export function flatten(message) {
  return isJson(message) ? [...jsonValues(JSON.parse(message, keepDigits), { path: "" })] : [...xmlValues(message)];
}

export const pathOf = ({ parent, name }) => (parent.path ? `${parent.path}/${name}` : name);

/** Keeps an integer as it was written, if a number would round it. */
const keepDigits = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) && context?.source) || value;

function* jsonValues(object, parent) {
  for (const [name, value] of Object.entries(object)) {
    for (const item of [value].flat(Infinity)) {
      if (item === null) continue;
      if (typeof item !== "object") yield { parent, name, value: String(item) };
      else if (item.type && (item.coordinates || item.geometries)) yield { parent, name, value: String(item.type), geometry: item };
      else yield* jsonValues(item, { path: pathOf({ parent, name }) });
    }
  }
}
