// The part of the Earth that the map shows. Degrees of longitude are narrowed as at its middle, so circles look round.

const MARGIN = 1.25;
const LEAST_SPAN = 0.01; // degrees, around a lone point
const GRID_SPACING = 90; // pixels, at least

export class Viewport {
  #middle = [0, 0];
  #scale = 1; // pixels for a degree of latitude
  #narrowing = 1;
  #bounds = null;
  width = 0;
  height = 0;

  get isEmpty() {
    return !this.#bounds;
  }

  resize(width, height) {
    if (width === this.width && height === this.height) return;
    [this.width, this.height] = [width, height];
    if (this.#bounds) this.#fit();
  }

  /** Widens the view if one of the points is out of sight. It never narrows, so that the map stays calm. */
  include(points) {
    if (this.#bounds ? points.every((point) => this.shows(point)) : !points.length) return;
    let [west, south, east, north] = this.#bounds ?? [...points[0].slice(0, 2), ...points[0].slice(0, 2)];
    for (const [x, y] of points) [west, south, east, north] = [Math.min(west, x), Math.min(south, y), Math.max(east, x), Math.max(north, y)];
    this.#bounds = [west, south, east, north];
    this.#fit();
  }

  toPixels([longitude, latitude]) {
    const x = (longitude - this.#middle[0]) * this.#scale * this.#narrowing;
    return [this.width / 2 + x, this.height / 2 - (latitude - this.#middle[1]) * this.#scale];
  }

  shows(point) {
    const [x, y] = this.toPixels(point);
    return x >= 0 && x <= this.width && y >= 0 && y <= this.height;
  }

  pan(right, down) {
    this.#middle = this.#toDegrees(this.width / 2 - right, this.height / 2 - down);
  }

  /** Zooms, and keeps the place at that pixel where it is. */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const fixed = this.#toDegrees(x, y);
    this.#scale = Math.min(1e7, Math.max(0.5, this.#scale * factor));
    const [movedX, movedY] = this.toPixels(fixed);
    this.pan(x - movedX, y - movedY);
  }

  /** Yields each meridian in sight with its `x`, and each parallel with its `y`. */
  *gridLines() {
    const [[west, north], [east, south]] = [this.#toDegrees(0, 0), this.#toDegrees(this.width, this.height)];
    for (const at of roundValues(Math.max(west, -180), Math.min(east, 180), GRID_SPACING / this.#scale / this.#narrowing)) {
      yield { x: this.toPixels([at, 0])[0], label: `${Math.abs(at)}°${at < 0 ? "W" : "E"}` };
    }
    for (const at of roundValues(Math.max(south, -90), Math.min(north, 90), GRID_SPACING / this.#scale)) {
      yield { y: this.toPixels([0, at])[1], label: `${Math.abs(at)}°${at < 0 ? "S" : "N"}` };
    }
  }

  #fit() {
    const [west, south, east, north] = this.#bounds;
    this.#middle = [(west + east) / 2, (south + north) / 2];
    this.#narrowing = Math.max(0.1, Math.cos((this.#middle[1] * Math.PI) / 180));
    const [wide, tall] = [(east - west) * this.#narrowing, north - south].map((span) => MARGIN * Math.max(span, LEAST_SPAN));
    this.#scale = Math.min(this.width / wide, this.height / tall);
  }

  #toDegrees(x, y) {
    const east = (x - this.width / 2) / this.#scale / this.#narrowing;
    return [this.#middle[0] + east, this.#middle[1] - (y - this.height / 2) / this.#scale];
  }
}

/** Yields the multiples in a range of the smallest step of 1, 2 or 5 times a power of ten that is at least `least`. */
function* roundValues(low, high, least) {
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least);
  for (let count = Math.ceil(low / step); count * step <= high; count++) yield Number((count * step).toFixed(8));
}
