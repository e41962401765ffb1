// Lays out the brokers and links of the tree: left to right if that fits, or else as an outline.

const CARD = { width: 150, height: 72 };
const GAP = { min: 125, max: 260, between: 14 };
const BEND = 0.3; // of the gap, where links fork
const OUTLINE = { indent: 40, label: 44, trunk: 18 };

/** Lays out nodes with `children`. Returns the size, and for each node its `card`, `path` and `label`. */
export function layOut(root, room) {
  const links = depthOf(root);
  const gap = Math.min(GAP.max, Math.floor((room - (links + 1) * CARD.width) / links));
  const upright = gap * (1 - (forks(root) ? BEND : 0)) < GAP.min;
  const positions = [];
  const next = { y: 0 };
  if (upright) outline(root, null, positions, next, room);
  else sideways(root, 0, positions, next, gap);
  const extent = (start, size) => Math.max(...positions.map(({ card }) => card[start] + card[size]));
  return { positions, upright, width: extent("left", "width"), height: extent("top", "height") };
}

const depthOf = (node) => Math.max(0, ...node.children.map((child) => 1 + depthOf(child)));
const forks = (node) => node.children.length > 1 || node.children.some(forks);

function sideways(node, left, positions, next, gap) {
  const position = { node };
  positions.push(position);
  const right = left + CARD.width;
  const below = node.children.map((child) => sideways(child, right + gap, positions, next, gap));
  const top = below.length ? (below[0].card.top + below.at(-1).card.top) / 2 : next.y;
  if (!below.length) next.y += CARD.height + GAP.between;
  position.card = { left, top, ...CARD };
  const bend = below.length > 1 ? gap * BEND : 0;
  for (const child of below) {
    const [from, to] = [top + CARD.height / 2, child.card.top + CARD.height / 2];
    const middle = right + bend / 2;
    child.path = `M${right} ${from}C${middle} ${from} ${middle} ${to} ${right + bend} ${to}H${right + gap}`;
    child.label = { left: right + bend, top: child.card.top, width: gap - bend, height: CARD.height };
  }
  return position;
}

function outline(node, above, positions, next, room) {
  const left = above ? above.left + OUTLINE.indent : 0;
  const top = above ? next.y + OUTLINE.label : 0;
  const card = { left, top, width: Math.max(CARD.width, Math.min(260, room - left)), height: CARD.height };
  const position = { node, card };
  if (above) {
    const [x, y] = [above.left + OUTLINE.trunk, top + CARD.height / 2];
    position.path = `M${x} ${above.top + above.height}V${y - 16}Q${x} ${y} ${x + 16} ${y}H${left}`;
    position.label = { left, top: next.y, width: card.width, height: OUTLINE.label };
  }
  positions.push(position);
  next.y = top + CARD.height;
  for (const child of node.children) outline(child, card, positions, next, room);
}
