// Builds elements. A string only ever becomes a text node, so no request or policy can add markup.

/** `h("a.button", {href}, "text")`. A child or an attribute that is null or false is left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function fill(element, classes, rest) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...rest.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;

/** Replaces the content. What has a `data-key` keeps its focus, and stays open if it was. */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  const open = new Set([...parent.querySelectorAll("[open] > [data-key]")].map((x) => x.dataset.key));
  parent.replaceChildren(...children.flat(Infinity).filter(isPresent));
  for (const element of parent.querySelectorAll("[data-key]")) {
    if (open.has(element.dataset.key)) element.parentElement.open = true;
    if (element.dataset.key === focused) element.focus({ preventScroll: true });
  }
}

/** The arrow keys move among the elements inside that match. */
export function withArrowKeys(parent, selector) {
  parent.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const items = [...parent.querySelectorAll(selector)].filter((each) => each.offsetParent);
    if (!step || !items.includes(event.target)) return;
    event.preventDefault();
    items[items.indexOf(event.target) + step]?.focus();
  });
  return parent;
}
