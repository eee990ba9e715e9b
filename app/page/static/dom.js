export const byId = (id) => document.getElementById(id);

/** A new element. A child that is a string becomes text, never markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const button = (onclick, ...children) =>
  make("button", { type: "button", onclick }, ...children);

let ids = 0;
export const newId = () => `id-${++ids}`;

/** A screen reader repeats a live region whenever it is written to, even with the same words. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Tells the form of a change that was not typed. */
export const changed = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
