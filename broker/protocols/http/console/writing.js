// Quotes field names and values for use in a query.

const KEYWORD = /^(all|and|between|escape|exists|false|ilike|in|includes|is|like|matches|not|null|or|true|within)$/i;
const NUMBER = /^[+-]?(0|[1-9]\d*)(\.\d+)?$/;

export function writeField(name, sql) {
  const plain = sql ? /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) : true;
  return plain && !KEYWORD.test(name) ? name : `\`${name}\``;
}

export function writeValue(value, sql) {
  const bare = NUMBER.test(value) || (!sql && /^\p{L}[\p{L}\p{N}_-]*$/u.test(value) && !KEYWORD.test(value));
  return bare ? value : `'${value.replaceAll("'", "''")}'`;
}
