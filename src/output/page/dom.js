// Builds elements. A string only ever becomes a text node, so a name from a core stays text.
import {counted} from "./format.js";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style")
      Object.entries(value).forEach(([property, setting]) => node.style.setProperty(property, setting));
    else if (typeof value === "function")
      node.addEventListener(name, value);
    else
      node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

// "p.muted" is a paragraph of that class. A function among the attributes listens to that event.
export function element(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  return fill(node, attributes, children);
}

export function shape(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function section(id, title, subtitle, controls, ...body) {
  return element("section.card", {id, "aria-label": title},
    element("div.heading", {}, element("h2", {}, title), element("p.muted", {}, subtitle),
      controls && element("div.controls", {}, controls)),
    body);
}

export function legend(entries) {
  return element("ul.legend", {}, entries.map(({color, name, value}) =>
    element("li", {}, element("span.swatch", {style: {"--color": color}}), name,
      value && [" ", element("strong", {}, value)])));
}

// What to type at heapcore's prompt to learn more.
export function explainCommand(address) {
  return element("code", {}, `explain ${address.slice(2)}`);
}

// A word that the section "About" explains.
export function term(word, style = "") {
  return element(`a.term.${style}`, {href: "#about"}, word);
}

// The call that allocated a block: as the recorder saw it, or else as heapcore infers it.
export function madeBy({site, origin}, qualifier = "") {
  const calls = origin && origin.replace(/^probably from /, "");
  return site ? [qualifier, "allocated in ", element("span.name", {}, site)]
    : origin && [term("probably"), " from ", element("span.name", {}, calls)];
}

// The same, on a line of its own.
export function madeByLine(block, qualifier) {
  return madeBy(block) && element("p.made", {}, madeBy(block, qualifier));
}

// Only a page that was written with --with-contents has samples.
export function sampleLine({sample}) {
  return sample && element("p.made", {}, "holds ", element("span.name", {}, sample));
}

// Paper has no buttons, so it says in words what one would have shown.
export function leftOutOnPaper(count, noun) {
  return element("p.hint.paper", {}, `Not printed: ${counted(count, `more ${noun}`)}, in the HTML file.`);
}

// The first few items, and a button that draws the rest.
export function firstFew(items, count, noun, draw) {
  const list = element("div.stack", {}, items.slice(0, count).map(draw));
  const note = leftOutOnPaper(items.length - count, noun);
  const more = element("button.more", {click() {
    const rest = items.slice(count).map(draw);
    note.remove();
    more.replaceWith(...rest);
    rest[0].tabIndex = -1;
    rest[0].focus();
  }}, `Show ${items.length - count} more`);
  if (items.length > count)
    list.append(more, note);
  return list;
}
