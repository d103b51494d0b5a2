// Builds elements. A string only ever becomes a text node, so a name from a core stays text.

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

// The first few items, and a button that draws the rest.
export function firstFew(items, count, draw) {
  const list = element("div.stack", {}, items.slice(0, count).map(draw));
  const more = element("button.more", {click() {
    const rest = items.slice(count).map(draw);
    more.replaceWith(...rest);
    rest[0].tabIndex = -1;
    rest[0].focus();
  }}, `Show ${items.length - count} more`);
  if (items.length > count)
    list.append(more);
  return list;
}
