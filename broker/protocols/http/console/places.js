// Finds where a message is, for the map. A shape is a point, a circle, a line or an area, with longitude first.

const LATITUDE = /^@?lat(itude)?$/i;
const LONGITUDE = /^@?(lon|lng|long|longitude)$/i;
const PLACE_NAME = /^@?(point|circle|box|polygon|pos|position|location|geometry|geom|wkt)$/i;
const NUMBER = /[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?/gi;
const METRES = { m: 1, km: 1000, mi: 1609.344, nmi: 1852 };

/** Returns the shapes in a message's values. Text counts as a place if its name says so, or is in `asked`. */
export function shapesIn(values, asked) {
  const shapes = values.flatMap((each) => {
    if (each.geometry) return fromGeoJson(each.geometry);
    if (LATITUDE.test(each.name)) {
      const longitude = values.find(({ parent, name }) => parent === each.parent && LONGITUDE.test(name));
      return longitude ? fromText(`${each.value},${longitude.value}`) : [];
    }
    return PLACE_NAME.test(each.name) || asked.includes(each.name.replace("@", "")) ? fromText(each.value) : [];
  });
  return shapes.filter(({ paths }) => paths.length && paths.every((path) => path.length && path.every(isOnEarth)));
}

export function fromGeoJson({ type, coordinates, geometries, radius }) {
  if (Array.isArray(geometries)) return geometries.filter(Boolean).flatMap(fromGeoJson);
  const list = (items) => (Array.isArray(items) ? items : []);
  const kind = String(type).replace("Multi", "");
  return (kind === type ? [coordinates] : list(coordinates)).map((each) => {
    if (kind === "Point") return { paths: [[each]], radius };
    return kind === "Polygon" ? { paths: list(each).map(list), isArea: true } : { paths: [list(each)] };
  });
}

const isOnEarth = (point) => Array.isArray(point) && Math.abs(point[0]) <= 180 && Math.abs(point[1]) <= 90;

const numbersIn = (text) => (text.match(NUMBER) ?? []).map(Number);

function fromText(text) {
  if (/POINT|LINESTRING|POLYGON/i.test(text)) return fromWkt(text);
  const [, spelt, unit = "km"] = /^([-+\d\s,.e]*)(k?m|n?mi)?$/i.exec(text) ?? [];
  const numbers = numbersIn(spelt ?? "");
  const points = Array.from({ length: numbers.length >> 1 }, (_, at) => [numbers[2 * at + 1], numbers[2 * at]]);
  if (numbers.length === 3) return [{ paths: [points], radius: numbers[2] * METRES[unit.toLowerCase()] }];
  if (!points.length || numbers.length % 2) return [];
  if (points.length !== 2) return [{ paths: [points], isArea: points.length > 2 }];
  const [[west, south], [east, north]] = points;
  const box = (left, right) => ({ paths: [[[left, south], [right, south], [right, north], [left, north]]], isArea: true });
  return west <= east ? [box(west, east)] : [box(west, 180), box(-180, east)];
}

function fromWkt(text) {
  return text.split(/(?=POINT|LINESTRING|POLYGON)/i).flatMap((part) => {
    const paths = (part.match(/\([^()]*\)/g) ?? []).map((list) => list.split(",").map(numbersIn));
    if (/^POINT/i.test(part)) return paths.flat().map((point) => ({ paths: [[point]] }));
    return paths.length ? [{ paths, isArea: /^POLYGON/i.test(part) }] : [];
  });
}
