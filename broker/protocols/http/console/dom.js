// Creates elements. A string is always a text node, so nothing from a user can become markup.

export const find = (selector, within = document) => within.querySelector(selector);

/** Creates an element: `element("p.quiet", {title}, "text", child)`. Null or false children are left out. */
export function element(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const made = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  made.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) made.setAttribute(name, value);
  }
  made.append(...children.flat(2).filter(Boolean));
  return made;
}

export function button(spec, text, onClick, attributes = {}) {
  const made = element(spec, { type: "button", ...attributes }, text);
  made.addEventListener("click", onClick);
  return made;
}

/** Makes a group one stop for Tab, within which the arrow keys move. Call the result after a change. */
export function arrowKeys(group) {
  const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };
  const buttons = () => [...group.querySelectorAll("button")];
  const mark = (stop = buttons()[0]) => buttons().forEach((each) => (each.tabIndex = each === stop ? 0 : -1));
  group.addEventListener("keydown", (event) => {
    const next = steps[event.key] && buttons()[buttons().indexOf(event.target) + steps[event.key]];
    if (!next) return;
    event.preventDefault();
    mark(next);
    next.focus();
  });
  return mark;
}
