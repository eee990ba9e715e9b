// The kinds of field. Each has a `box` to show, `read()` for its JSON value (undefined where it is
// left to the server), `write(value)`, and `place(path)` for where a problem with it belongs.

import { Problem } from "./api.js";
import { make, newId } from "./dom.js";

const VERBATIM = { spellcheck: false, autocapitalize: "off", autocorrect: false };
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** What is no number is sent as typed, for the server to refuse by name. */
export const asNumber = (text) => (NUMBER.test(text) && isFinite(text) ? Number(text) : text);

function field(label, control, { hint, wide, parse = String, format = String } = {}) {
  control.id = newId();
  const caption = make("label", { htmlFor: control.id }, label);
  const box = make("div", { className: wide ? "field wide" : "field" }, caption, control);
  if (hint) box.append(describe(control, hint));
  return {
    box,
    control,
    caption,
    read: () => (control.value.trim() ? parse(control.value.trim()) : undefined),
    write: (value) => (control.value = value == null ? "" : format(value)),
    place: () => ({ box, control }),
  };
}

function describe(control, hint) {
  const note = make("span", { className: "hint", id: newId() }, hint);
  control.setAttribute("aria-describedby", note.id);
  return note;
}

export const text = (label, { placeholder = "", ...options } = {}) =>
  field(label, make("input", { ...VERBATIM, placeholder }), options);

export const number = (label, options) => text(label, { parse: asNumber, ...options });

export const longText = (label, options) =>
  field(label, make("textarea", { ...VERBATIM, rows: 2 }), options);

export function column(label, options) {
  const made = text(label, options);
  made.control.setAttribute("list", "column-names");
  return made;
}

/** A list of words that hold no comma or space. */
export const words = (label, options) =>
  text(label, {
    parse: (typed) => typed.split(/[\s,]+/).filter(Boolean),
    format: (values) => values.join(", "),
    ...options,
  });

/** A list of any texts. `convert` turns the lines into what is sent. */
export const lines = (label, { convert = (texts) => texts, ...options } = {}) =>
  longText(label, {
    parse: (typed) => convert(typed.split(/\s*\n\s*/)),
    format: (values) => values.join("\n"),
    ...options,
  });

/** `choices` has the captions by value. The value "" is the server's default. */
export function choice(label, choices, options) {
  const made = field(label, make("select"), options);
  const { control } = made;
  made.offer = (offered) => {
    const { value } = control;
    control.replaceChildren(...Object.entries(offered).map(([v, shown]) => new Option(shown, v)));
    if (value in offered) control.value = value;
  };
  made.write = (value = "") => {
    control.value = value;
    if (control.selectedIndex < 0) control.add(new Option(value, value, false, true));
  };
  made.offer(choices);
  return made;
}

function group(label, hint) {
  const box = make("fieldset", { className: "field wide" }, make("legend", {}, label));
  if (hint) box.append(describe(box, hint));
  return box;
}

/** Any number of `choices`. */
export function several(label, choices, { hint }) {
  const box = group(label, hint);
  const boxes = Object.keys(choices).map((value) => make("input", { type: "checkbox", value }));
  const labels = boxes.map((input) => make("label", {}, input, ` ${choices[input.value]}`));
  box.append(make("div", { className: "buttons" }, ...labels));
  return {
    box,
    read() {
      const values = boxes.filter((input) => input.checked).map((input) => input.value);
      return values.length ? values : undefined;
    },
    write: (values = []) =>
      boxes.forEach((input) => (input.checked = values.includes(input.value))),
    place: () => ({ box, control: boxes[0] }),
  };
}

/**
 * An object, as rows of a name and its value, with always an empty row at the end. `cells` has a
 * placeholder by caption; a value that takes several cells is a list.
 */
export function named(label, cells, { hint, parse = String } = {}) {
  const box = group(label, hint);
  const list = box.appendChild(make("div", { className: "rows" }));
  const rows = () => [...list.children].map((row) => [...row.querySelectorAll("input")]);
  const isFilled = (inputs) => inputs.some((input) => input.value.trim());

  function addRow(values = []) {
    const inputs = Object.entries(cells).map(([caption, placeholder], at) => {
      const ariaLabel = `${label}: ${caption} ${list.children.length + 1}`;
      return make("input", { ...VERBATIM, placeholder, ariaLabel, value: values[at] ?? "" });
    });
    list.append(make("div", {}, make("div", { className: "row" }, ...inputs)));
  }
  list.oninput = () => void (isFilled(rows().at(-1)) && addRow());
  addRow();

  const placeOf = (control) => ({ box: control.parentElement.parentElement, control });
  return {
    box,
    read() {
      const entries = new Map();
      for (const inputs of rows().filter(isFilled)) {
        const [name, ...values] = inputs.map((input) => input.value.trim());
        if (!name || entries.has(name)) {
          const detail = name ? `'${name}' is given twice.` : "This row needs a name.";
          throw new Problem({ detail, place: placeOf(inputs[0]) });
        }
        entries.set(name, values.length > 1 ? values.map(parse) : parse(values[0]));
      }
      return entries.size ? Object.fromEntries(entries) : undefined;
    },
    write(object = {}) {
      list.replaceChildren();
      for (const entry of Object.entries(object)) addRow(entry.flat());
      addRow();
    },
    place([name, index = 0], problem) {
      const inputs = rows().find(([first]) => first.value.trim() === name);
      if (!inputs) return { box, control: rows().at(-1)[0] };
      const isOfName = problem.code === "unknown_parameter" && !problem.text;
      return placeOf(inputs[isOfName ? 0 : 1 + index] ?? inputs[1]);
    },
  };
}

/** Fields by name as one field, whose value is an object. Hidden ones are left out of it. */
export function object(fields) {
  const box = make("div", { className: "nested" }, ...Object.values(fields).map((f) => f.box));
  return {
    box,
    fields,
    read() {
      const entries = Object.entries(fields)
        .map(([name, field]) => [name, field.box.hidden ? undefined : field.read()])
        .filter(([, value]) => value !== undefined);
      return entries.length ? Object.fromEntries(entries) : undefined;
    },
    write(values = {}) {
      for (const [name, field] of Object.entries(fields)) field.write(values[name]);
    },
    place([name, ...rest], problem) {
      const field = Object.hasOwn(fields, name) && fields[name];
      return field && !field.box.hidden ? field.place(rest, problem) : null;
    },
  };
}
