// The map of current matches: their places and the query's own areas, on a grid of latitude and longitude.

import { find } from "./dom.js";
import { Viewport } from "./viewport.js";

const METRES_PER_DEGREE = 111_195;
const MAX_LABELS = 40;
const REACH = 12; // pixels from a marker within which a click chooses it
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

export class PlaceMap {
  #canvas = find("#map canvas");
  #pen = this.#canvas.getContext("2d");
  #view = new Viewport();
  #items;
  #areas = [];
  #following = true; // it widens to show everything, until the user moves it
  chosen = null;

  constructor(items, onChoose) {
    this.#items = items;
    let dragged = 0;
    const on = (type, handle) => this.#canvas.addEventListener(type, handle);
    on("pointerdown", ({ pointerId }) => {
      dragged = 0;
      this.#canvas.setPointerCapture(pointerId);
    });
    on("pointermove", ({ buttons, movementX, movementY }) => {
      if (!buttons) return;
      dragged += Math.abs(movementX) + Math.abs(movementY);
      this.#move((view) => view.pan(movementX, movementY));
    });
    on("click", ({ offsetX, offsetY }) => {
      const item = dragged < 4 && this.#itemAt(offsetX, offsetY);
      if (item) onChoose(item);
    });
    on("wheel", (event) => {
      event.preventDefault();
      this.#move((view) => view.zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY));
    });
    on("keydown", (event) => {
      const [pan, zoom] = [PAN_KEYS[event.key], ZOOM_KEYS[event.key]];
      if (!pan && !zoom) return;
      event.preventDefault();
      this.#move((view) => (pan ? view.pan(40 * pan[0], 40 * pan[1]) : view.zoom(zoom)));
    });
    find("#map button").addEventListener("click", () => this.start(this.#areas));
    new ResizeObserver(() => this.paint()).observe(this.#canvas);
    new MutationObserver(() => this.paint()).observe(document.documentElement, { attributeFilter: ["data-theme"] });
  }

  /** Begins again with these areas of a query, and shows everything. */
  start(areas) {
    [this.#areas, this.#view, this.#following] = [areas, new Viewport(), true];
    this.paint();
  }

  paint() {
    const placed = [...this.#items.values()].filter(({ shapes }) => shapes.length);
    find("#map").hidden = !placed.length && !this.#areas.length && this.#view.isEmpty;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    if (!width) return;
    const shapes = placed.flatMap((item) => item.shapes);
    this.#view.resize(width, height);
    if (this.#following) this.#view.include([...this.#areas, ...shapes].flatMap(extentOf));
    [this.#canvas.width, this.#canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    this.#pen.scale(devicePixelRatio, devicePixelRatio);
    this.#pen.font = "11px system-ui, sans-serif";
    this.#drawGrid();
    this.#draw(this.#areas, colourOf(".area"), 5);
    this.#draw(shapes, colourOf(".marker"), placed.length > 1000 ? 1.5 : 4);
    const chosen = this.#items.get(this.chosen);
    if (chosen) this.#draw(chosen.shapes, colourOf(".chosen"), 6);
    this.#drawLabels(placed, chosen);
    this.#canvas.setAttribute("aria-label", `A map of the ${placed.length} matches that have a place`);
  }

  #move(change) {
    this.#following = false;
    change(this.#view);
    this.paint();
  }

  #itemAt(x, y) {
    let [nearest, reach] = [null, REACH];
    for (const item of this.#items.values()) {
      const [left, top] = item.shapes.length ? this.#view.toPixels(anchorOf(item)) : [Infinity, Infinity];
      if (Math.hypot(left - x, top - y) < reach) [nearest, reach] = [item, Math.hypot(left - x, top - y)];
    }
    return nearest;
  }

  #drawGrid() {
    const pen = this.#pen;
    [pen.strokeStyle, pen.fillStyle] = [getComputedStyle(this.#canvas).borderTopColor, colourOf(".legend", "color")];
    pen.beginPath();
    for (const { x, y, label } of this.#view.gridLines()) {
      pen.moveTo(x ?? 0, y ?? 0);
      pen.lineTo(x ?? this.#view.width, y ?? this.#view.height);
      pen.fillText(label, (x ?? 0) + 4, (y ?? this.#view.height) - 4);
    }
    pen.stroke();
  }

  #draw(shapes, colour, markerSize) {
    const pen = this.#pen;
    [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [colour, colour, 1.5];
    for (const { paths, radius, isArea } of shapes) {
      const [x, y] = this.#view.toPixels(paths[0][0]);
      if (!radius && paths[0].length === 1 && markerSize < 2) {
        pen.fillRect(x - markerSize, y - markerSize, 2 * markerSize, 2 * markerSize); // far cheaper than an arc
        continue;
      }
      pen.beginPath();
      if (paths[0].length === 1 && !radius) {
        pen.arc(x, y, markerSize, 0, 2 * Math.PI);
        pen.fill();
        continue;
      }
      for (const path of radius ? [ringAround(paths[0][0], radius)] : paths) {
        path.forEach((point, at) => (at ? pen.lineTo : pen.moveTo).apply(pen, this.#view.toPixels(point)));
        if (isArea || radius) pen.closePath();
      }
      pen.stroke();
      pen.globalAlpha = 0.12;
      if (isArea || radius) pen.fill("evenodd");
      pen.globalAlpha = 1;
    }
  }

  /** Names the markers in sight if they are few, and else only the chosen one. */
  #drawLabels(placed, chosen) {
    const inSight = placed.filter((item) => this.#view.shows(anchorOf(item)));
    this.#pen.fillStyle = colourOf(".legend", "color");
    for (const item of inSight.length <= MAX_LABELS ? inSight : inSight.filter((each) => each === chosen)) {
      const [x, y] = this.#view.toPixels(anchorOf(item));
      this.#pen.fillText(item.key.join(", ").slice(0, 24), x + 8, y + 4);
    }
  }
}

/** The legend has the colours of the present theme. */
const colourOf = (selector, property = "backgroundColor") => getComputedStyle(find(`#map ${selector}`))[property];

const anchorOf = ({ shapes }) => shapes[0].paths[0][0];

const extentOf = ({ paths, radius }) => (radius ? ringAround(paths[0][0], radius) : paths[0]);

/** Approximates a circle, which is close enough for drawing away from the poles. */
function ringAround([longitude, latitude], metres) {
  const tall = metres / METRES_PER_DEGREE;
  const wide = Math.min(180, tall / Math.cos((latitude * Math.PI) / 180));
  const angles = Array.from({ length: 48 }, (_, step) => (step * Math.PI) / 24);
  return angles.map((angle) => [longitude + wide * Math.cos(angle), latitude + tall * Math.sin(angle)]);
}
