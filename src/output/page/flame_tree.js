// The tree behind a flame graph, and where its frames go.
import {grouped, sum} from "./format.js";

const COLORS = 5;
const THINNEST = 0.002; // of the width
const MOST_THIN_FRAMES = 200;

function restOf(parent, count, bytes, leaked, children) {
  return {name: `(${grouped(count)} smaller)`, bytes, leaked, children, parent, isRest: true,
    branches: count, own: 0};
}

// Children that are too thin to draw, or were too small to be written, go under one frame, which
// opens when it is zoomed to.
function foldSmallChildren(node) {
  const {children} = node;
  const total = (nodes, field) => sum(nodes.map(child => child[field]));
  const wide = children.filter(child => child.bytes >= 2 * THINNEST * node.bytes).length;
  const kept = children.slice(0, Math.max(wide, node.isRest ? MOST_THIN_FRAMES : 0));
  const folded = children.slice(kept.length);
  const bytes = node.bytes - node.own - total(kept, "bytes");
  const count = node.branches - kept.length;
  if (!bytes || (count === 1 && folded.length) || (node.isRest && !kept.length))
    return;
  const leaked = node.leaked === node.bytes ? bytes : total(folded, "leaked");
  node.children = [...kept, restOf(node, count, bytes, leaked, folded)];
}

// Rows come largest first, each after its parent. Returns nodes, level by level from the root.
export function growTree(rows) {
  const written = rows.map(row => ({...row, children: []}));
  written.slice(1).forEach(node => written[node.parent].children.push(node));
  const nodes = [Object.assign(written[0], {parent: null, depth: 0, hue: 0})];
  for (const node of nodes) {
    foldSmallChildren(node);
    node.color = node.leaked === node.bytes ? "var(--red)"
      : `var(--series-${node.isRest || !node.parent ? COLORS : node.hue})`;
    node.children.forEach((child, index) => nodes.push(
      Object.assign(child, {parent: node, depth: node.depth + 1, hue: (node.hue + index) % COLORS})));
  }
  return nodes;
}

export function ancestors(node) {
  const found = [];
  for (let at = node.parent; at; at = at.parent)
    found.push(at);
  return found;
}

// The frames to draw with `top` at full width, as fractions of that; in reading order on each row.
export function placeFrames(top) {
  const frames = [{node: top, left: 0, width: 1}];
  for (const {node, left} of frames) {
    let next = left;
    for (const child of node.isRest && node !== top ? [] : node.children) {
      const width = child.bytes / top.bytes;
      if (width >= THINNEST || node.isRest)
        frames.push({node: child, left: next, width});
      next += width;
    }
  }
  return [...ancestors(top).reverse().map(node => ({node, left: 0, width: 1, isAbove: true})), ...frames];
}

// A path counts only where the text reaches into its last step, or all below a match would match.
function hasText(node, wanted) {
  const has = text => Boolean(text) && text.toLowerCase().includes(wanted);
  const above = node.parent.isRest ? ancestors(node).find(other => !other.isRest) : node.parent;
  return has(node.name) || has(node.origin) || (node.cycle || []).some(has) ||
    ([node.path, node.member].some(has) && ![above.name, above.path].some(has));
}

// Those that have the text, and their bytes, with what lies under two matches counted once.
export function searchTree(nodes, text) {
  const wanted = text.trim().toLowerCase();
  const matches = new Set(nodes.filter(node => wanted && node.parent && !node.isRest && hasText(node, wanted))
    .sort((a, b) => b.bytes - a.bytes));
  const outermost = [...matches].filter(node => !ancestors(node).some(above => matches.has(above)));
  return {matches, bytes: sum(outermost.map(node => node.bytes))};
}
