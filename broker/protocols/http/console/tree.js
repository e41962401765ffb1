// The live tree. A link is a pale band for the whole stream, filled to the share that it carries.

import { call } from "./api.js";
import { element, find } from "./dom.js";
import { counted, number, percent } from "./format.js";
import { poll } from "./timing.js";
import { layOut } from "./tree-layout.js";

const BAND = 20;
const MAX_BROKERS = 100;

export function startTree() {
  const canvas = find("#tree .canvas");
  poll(1000, async () => {
    const [report, stats] = await Promise.all([call("tree"), call("stats")]);
    canvas.replaceChildren(picture(withOrigin(report, stats.parent), canvas.clientWidth - 1));
    find("#tree .totals").replaceChildren(...totals(stats));
  });
}

/** Adds one outside node for all that lies above the broker, which knows only the tree below it. */
function withOrigin(report, parent) {
  const budget = { left: MAX_BROKERS };
  const rate = `${number(report.rate_in)}/s`;
  const link = !parent
    ? { share: report.rate_in ? 1 : 0, heading: "the whole stream", detail: rate }
    : parent.connected
      ? { unmeasured: true, heading: "what is asked for", detail: `${rate} · ${counted(parent.queries, "query", "queries")}` }
      : { broken: true, heading: "root not connected", detail: "trying again" };
  return {
    kind: ".outside",
    ...(parent ? { name: parent.address, lines: ["the parent"] } : { name: "Publishers", lines: ["at any broker"] }),
    children: [{ ...broker(report, budget), kind: ".here", link }],
  };
}

function broker(report, budget) {
  const shown = report.children.slice(0, budget.left);
  budget.left -= shown.length;
  const children = shown.map((child) => broker(child, budget));
  const hidden = report.children.length - shown.length;
  if (hidden) children.push({ kind: ".outside", name: `${number(hidden)} more`, lines: [], children: [] });
  const lines = [counted(report.subscriptions, "subscription"), counted(report.connections, "connection")];
  return { kind: "", name: report.name, lines, link: report.link && describe(report.link), children };
}

function describe({ rate, share, queries, backlog }) {
  const asked = backlog ? `${number(backlog)} behind` : counted(queries, "query", "queries");
  return { share, heading: `${percent(share)} of the stream`, detail: `${number(rate)}/s · ${asked}` };
}

function picture(root, room) {
  const { positions, upright, width, height } = layOut(root, room);
  const linked = positions.filter(({ path }) => path);
  const band = ({ path }) => element("path.stream", { d: path, "stroke-width": BAND });
  const bands = element("svg", { width, height, "aria-hidden": true }, linked.map(band), linked.map(carried));
  const made = element(upright ? "div.picture.upright" : "div.picture", bands, positions.flatMap(texts));
  return placed(made, { width, height });
}

function carried({ path, node: { link } }) {
  if (link?.broken) return element("path.broken", { d: path, "stroke-width": 2 });
  if (link?.unmeasured) return element("path.carried", { d: path, "stroke-width": 4, "stroke-dasharray": "4 6" });
  return link?.share > 0 && element("path.carried", { d: path, "stroke-width": Math.max(1, link.share * BAND) });
}

function texts({ node: { kind, name, lines, link }, card, label }) {
  const details = lines.map((line) => element("span.quiet.clip", line));
  return [
    link && placed(element("div.link", element("span", link.heading), element("span.quiet", link.detail)), label),
    placed(element(`div.broker${kind}`, element("b.clip", { title: name }, name), details), card),
  ];
}

function placed(made, box) {
  for (const [side, pixels] of Object.entries(box)) made.style[side] = `${pixels}px`;
  return made;
}

function totals(stats) {
  const counts = { in: stats.messages_in, out: stats.messages_out, rejected: stats.rejected, refused: stats.refused };
  return Object.entries(counts).map(([name, count]) => element("div", element("dt", name), element("dd", number(count))));
}
