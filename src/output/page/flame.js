// The flame graph: zooming, searching, and moving by keyboard.
import {element, explainCommand, madeBy, section, term} from "./dom.js";
import {ancestors, growTree, placeFrames, searchTree} from "./flame_tree.js";
import {counted, percent, size} from "./format.js";

const ROW_HEIGHT = 26;
const NARROWEST_LABEL = 34; // pixels
const NARROWEST_WITH_SIZE = 170;

class FlameGraph {
  constructor() {
    this.graph = element("div.flame", {role: "tree", "aria-label": "Flame graph",
      keydown: event => this.press(event), mouseleave: () => this.describe(this.current)});
    this.details = element("div.details", {});
    this.found = element("span.muted", {role: "status"});
    this.input = element("input", {type: "search", placeholder: "Search (/)",
      "aria-label": "Search names", input: () => this.search(),
      keydown: event => event.key === "Enter" && this.visitNextMatch()});
    this.reset = element("button", {click: () => this.zoom(this.nodes[0])}, "Reset zoom");
    window.addEventListener("resize", () => this.draw());
  }

  show(nodes) {
    this.nodes = nodes;
    this.top = this.current = nodes[0];
    this.search();
  }

  search() {
    const {matches, bytes} = searchTree(this.nodes, this.input.value);
    this.matches = matches;
    this.found.textContent = !this.input.value ? "" : !matches.size ? "No match"
      : `${matches.size} found: ${size(bytes)}, ${percent(bytes, this.nodes[0].bytes)}`;
    // Zooms out as far as it takes to have every match in view.
    const isInView = match => match === this.top || ancestors(match).includes(this.top) ||
      ancestors(this.top).includes(match);
    while (![...matches].every(isInView))
      this.top = this.current = this.top.parent;
    this.draw();
  }

  startOver() {
    this.input.value = "";
    this.show(this.nodes);
  }

  visitNextMatch() {
    const matches = [...this.matches];
    if (!matches.length)
      return;
    this.top = this.current = matches[(matches.indexOf(this.top) + 1) % matches.length];
    this.draw();
  }

  zoom(node) {
    this.top = this.current = node;
    this.draw();
    this.select(node);
  }

  select(node) {
    this.boxes.get(this.current).tabIndex = -1;
    this.current = node;
    this.boxes.get(node).tabIndex = 0;
    this.boxes.get(node).focus();
    this.describe(node);
  }

  // The frames that stand for matches which are too thin to draw.
  hidersAmong(frames) {
    const drawn = new Set(frames.map(frame => frame.node));
    return new Set([...this.matches].filter(match => !drawn.has(match))
      .map(match => ancestors(match).find(above => drawn.has(above))));
  }

  box({node, left, width, isAbove}, pixels, hiders) {
    const state = this.matches.has(node) ? "match" : isAbove ? "above" : hiders.has(node) ? "hides"
      : this.input.value ? "faded" : "";
    return element(`div.frame.${state}`, {
      role: "treeitem", "aria-level": node.depth + 1, "aria-label": `${node.name}, ${size(node.bytes)}`,
      tabindex: node === this.current ? 0 : -1,
      style: {left: `${100 * left}%`, width: `${100 * width}%`, top: `${node.depth * ROW_HEIGHT}px`,
        "--color": node.color, "--leaked": `${node.bytes ? 100 * node.leaked / node.bytes : 0}%`},
      click: () => this.zoom(node), mouseenter: () => this.describe(node),
    }, width * pixels >= NARROWEST_WITH_SIZE && element("b", {}, `${size(node.bytes)} `),
    width * pixels >= NARROWEST_LABEL && node.name);
  }

  draw() {
    const frames = placeFrames(this.top);
    const pixels = this.graph.clientWidth || window.innerWidth;
    const hadFocus = this.graph.contains(document.activeElement);
    const hiders = this.hidersAmong(frames);
    this.boxes = new Map(frames.map(frame => [frame.node, this.box(frame, pixels, hiders)]));
    this.graph.replaceChildren(...this.boxes.values());
    this.graph.style.height = `${(frames[frames.length - 1].node.depth + 1) * ROW_HEIGHT}px`;
    this.reset.disabled = !this.top.parent;
    this.describe(this.current);
    if (hadFocus)
      this.boxes.get(this.current).focus({preventScroll: true});
  }

  describe(node) {
    const facts = [`${percent(node.bytes, this.nodes[0].bytes)} of all`,
      node.count && counted(node.count, "allocation"),
      node.own && node.own < node.bytes && `${size(node.own)} of its own`,
      node.leaked && `${size(node.leaked)} leaked`];
    this.details.replaceChildren(element("p.name", {}, node.name),
      ...[node.path, node.cycle && node.cycle.join(" \u2192 ")].filter(Boolean)
        .map(text => element("p.name.muted", {}, text)),
      element("p", {}, element("strong", {}, size(node.bytes)),
        facts.filter(Boolean).map(fact => ` \u00b7 ${fact}`),
        node.probable && [" \u00b7 ", term("probably"), " the owner"],
        madeBy(node) && [" \u00b7 ", madeBy(node)],
        node.example && [" \u00b7 ", explainCommand(node.example)]));
  }

  press(event) {
    const node = this.current;
    const row = [...this.boxes.keys()].filter(other => other.depth === node.depth);
    const moves = {
      ArrowUp: node.parent,
      ArrowDown: ancestors(this.top).concat(this.top, node.children)
        .find(other => other.parent === node && this.boxes.has(other)),
      ArrowLeft: row[row.indexOf(node) - 1],
      ArrowRight: row[row.indexOf(node) + 1],
    };
    const zooms = {"Enter": node, " ": node, "Backspace": this.top.parent};
    if (event.altKey || event.ctrlKey || event.metaKey || !(event.key in moves || event.key in zooms))
      return;
    event.preventDefault();
    if (moves[event.key])
      this.select(moves[event.key]);
    else if (zooms[event.key])
      this.zoom(zooms[event.key]);
  }
}

function treeSwitches(flame, trees) {
  const buttons = trees.map(([name, nodes], index) => element("button", {
    "aria-pressed": !index,
    click() {
      buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === index));
      flame.show(nodes);
    },
  }, name));
  return buttons;
}

export function flameSection({owners, sites, timeline}) {
  if (!owners[0].bytes)
    return null;
  const flame = new FlameGraph();
  const trees = [["By owner", growTree(owners)]];
  if (sites)
    trees.push([timeline.sampled ? "By call site (estimated)" : "By call site", growTree(sites)]);
  flame.show(trees[0][1]);
  document.addEventListener("keydown", event => {
    const isTyping = event.target instanceof HTMLInputElement;
    if (event.key === "Escape" && (!isTyping || event.target === flame.input)) {
      flame.startOver();
    } else if (event.key === "/" && !isTyping) {
      event.preventDefault();
      flame.input.focus();
    }
  });
  return section("owners", "Owners",
    ["Each frame is as wide as the memory that it keeps alive; what it holds lies below it.",
      owners[0].leaked && " A red underline marks the share of a frame that is leaked."],
    [flame.found, flame.input, sites && treeSwitches(flame, trees), flame.reset],
    flame.graph, flame.details,
    element("p.hint.screen", {}, "A click or Enter zooms in, Backspace zooms out, and the arrow keys move. " +
      "In the search box, Enter goes to the next match. Esc resets the zoom and the search."));
}
