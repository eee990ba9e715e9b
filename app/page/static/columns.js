// The table's columns, and how their names are written in a model.

import { button, byId, make } from "./dom.js";

const MOST_SHOWN = 300;
// As in core/language/parser.py.
const NAME_PART = String.raw`(?:[\w.]|[^\0-\x7f\s])`;
const PLAIN_NAME = new RegExp(String.raw`^(?![\d.])${NAME_PART}+$`, "u");
const QUOTED = "`(?:[^`]|``)+`";
const MOVES = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -1e9, End: 1e9 };

const toolbar = byId("columns");
let columns = [];
let awkward = []; // the names that need backticks, longest first

export const written = (name) =>
  PLAIN_NAME.test(name) ? name : `\`${name.replaceAll("`", "``")}\``;

/** `text` with backticks around the columns that lack them. */
export function withBackticks(text) {
  const found = awkward.filter((name) => text.includes(name));
  if (!found.length) return text;
  const names = found.map((name) => name.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|");
  const pattern = `${QUOTED}|(?<!${NAME_PART}|\`)(${names})(?!${NAME_PART})`;
  return text.replace(new RegExp(pattern, "gu"), (all, name) => (name ? written(name) : all));
}

/** A formula of this table, to show what one looks like. */
export function sampleFormula() {
  const response = columns.findLast(({ type }) => type === "number" || type === "integer");
  const predictor = columns.find((column) => column !== response);
  return response && predictor ? `${written(response.name)} ~ ${written(predictor.name)}` : "y ~ x";
}

export function showColumns(described) {
  columns = described;
  awkward = columns
    .map(({ name }) => name)
    .filter((name) => !PLAIN_NAME.test(name) && isNaN(name)) // the 1 of `y ~ 1` is no column
    .sort((a, b) => b.length - a.length);
  const shown = columns.slice(0, MOST_SHOWN);
  toolbar.replaceChildren(...shown.map(chip));
  if (columns.length > MOST_SHOWN) {
    const more = `and ${(columns.length - MOST_SHOWN).toLocaleString("en")} more`;
    toolbar.append(make("span", { className: "hint" }, more));
  }
  byId("column-names").replaceChildren(...shown.map(({ name }) => new Option("", name)));
  byId("table").hidden = !columns.length;
}

function chip({ name, type, missing }, at) {
  const pick = () => toolbar.dispatchEvent(new CustomEvent("pick", { detail: written(name) }));
  const kind = missing ? `${type}, ${missing.toLocaleString("en")} missing` : type;
  const made = button(pick, make("bdi", {}, name), " ", make("small", {}, kind));
  made.tabIndex = at ? -1 : 0;
  return made;
}

// The columns are one stop for Tab, and the arrows move among them.
toolbar.onkeydown = (event) => {
  if (!(event.key in MOVES)) return;
  event.preventDefault();
  const chips = [...toolbar.querySelectorAll("button")];
  const at = chips.indexOf(event.target) + MOVES[event.key];
  const next = chips[Math.max(0, Math.min(at, chips.length - 1))];
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
};
