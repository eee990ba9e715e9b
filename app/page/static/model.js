// One model's card.

import { withBackticks } from "./columns.js";
import { button, changed, make } from "./dom.js";
import * as field from "./fields.js";

const KINDS = { formula: "Formula", likelihood: "Likelihood", log_likelihood: "Log-likelihood" };
const SAMPLES = {
  likelihood: "y ~ normal(a * exp(-k * x), sigma)",
  log_likelihood: "log(k) - k * y",
};
const OF_FORMULAS = ["family", "link", "trials", "levels", "formulas", "components"];
const OF_STATEMENTS = ["parameters", "group_effects"];

/** Levels that are all numbers or booleans are sent as such, since 1 is not the label "1". */
function asLevels(texts) {
  const values = texts.map((text) => ({ true: true, false: false })[text] ?? field.asNumber(text));
  const isExact = (value, at) => typeof value !== "string" && String(value) === texts[at];
  return values.every(isExact) ? values : texts;
}

const optionFields = () => ({
  name: field.text("Name", { wide: true, hint: "What the report calls it" }),
  family: field.choice("Family", { "": "normal" }),
  link: field.choice("Link", { "": "default" }),
  trials: field.column("Trials", { parse: field.asNumber, hint: "A column or a number" }),
  priors: field.named("Priors", { parameter: "parameter", prior: "normal(0, 1)" }),
  parameters: field.words("Parameters with no prior", {
    wide: true,
    hint: "Enough for a fit: a, k",
  }),
  components: field.number("Components", { hint: "Makes it a mixture" }),
  weights: field.column("Weights", { hint: "A column of frequencies" }),
  censored: field.column("Censored", { hint: "A column; 1 is right-censored" }),
  levels: field.lines("Response levels", { convert: asLevels, hint: "One per line, rising" }),
  group_effects: field.words("Group effects", { wide: true, hint: "Parameters to integrate out" }),
  formulas: field.named("Further formulas", { parameter: "sigma", formula: "~ x" }),
  start: field.named(
    "Start",
    { parameter: "parameter", value: "value" },
    { parse: field.asNumber },
  ),
  bounds: field.named(
    "Bounds",
    { parameter: "name", lower: "lower", upper: "upper" },
    { parse: (text) => (text ? field.asNumber(text) : null) },
  ),
  derived: field.named("Derived quantities", { name: "name", expression: "log(2) / k" }),
});

export class Model {
  isTyped = false; // by the user, and not by an example
  #kind = field.choice("Written as", KINDS);
  #text = field.longText("Formula");
  #options = field.object(optionFields());
  #title = make("legend");
  #main = make("div", { className: "fields" });
  #more = make("details", {}, make("summary"), this.#options.box);
  #mend = button(null);
  #remove;
  #offered = null; // the family whose links are on offer

  constructor(remove) {
    this.input = this.#text.control;
    this.input.className = "model-text";
    this.#remove = Object.assign(button(remove, "Remove"), { className: "quiet" });
    this.#mend.className = "mend";
    this.#text.box.append(this.#mend);
    this.#options.box.className = "fields";
    this.#kind.caption.className = this.#text.caption.className = "unseen";
    const head = make("div", { className: "head" }, this.#kind.box, this.#remove);
    const parts = [this.#title, head, this.#text.box, this.#main, this.#more];
    this.box = make("fieldset", { className: "model" }, ...parts);
    this.box.oninput = () => void (this.isTyped = true);
    this.input.onkeydown = (event) => {
      // Safari ends a composition, as of Japanese, before it reports the Enter that did so.
      if (event.key !== "Enter" || event.shiftKey || event.keyCode === 229) return;
      event.preventDefault();
      this.input.form.requestSubmit();
    };
  }

  get text() {
    return this.input.value.trim();
  }

  read() {
    return { [this.#kind.read()]: this.text, ...this.#options.read() };
  }

  write(model) {
    const kind = Object.keys(KINDS).find((name) => name in model);
    this.#kind.write(kind);
    this.#text.write(model[kind]);
    this.#options.write({ ...model, family: model.family === "normal" ? "" : model.family });
  }

  /** Puts a column's name where the caret is. */
  insert(name) {
    const { value, selectionStart: start, selectionEnd: end } = this.input;
    const gap = /[^\s(:[^]$/.test(value.slice(0, start)) ? " " : "";
    const tilde = !this.text && this.#kind.read() !== "log_likelihood" ? " ~ " : "";
    this.input.setRangeText(gap + name + tilde, start, end, "end");
    this.input.focus();
    changed(this.input);
  }

  place(path, problem) {
    return this.#options.place(path, problem) ?? this.#text.place();
  }

  /** Shows what suits the model as it now stands. */
  arrange({ number, isAlone, catalogue, formula }) {
    const kind = this.#kind.read();
    this.#title.textContent = `Model ${number}`;
    this.#text.caption.textContent = `${KINDS[kind]} of model ${number}`;
    this.#remove.ariaLabel = `Remove model ${number}`;
    this.#remove.hidden = isAlone;
    this.input.placeholder = SAMPLES[kind] ?? formula;
    this.#offer(catalogue.families);
    this.#suggest(kind, catalogue);
    this.#layOut(kind);
  }

  /** The options that this kind needs most stand first, and those that it lacks are hidden. */
  #layOut(kind) {
    const { fields } = this.#options;
    const unfit = kind === "formula" ? OF_STATEMENTS : OF_FORMULAS;
    for (const [name, { box }] of Object.entries(fields)) box.hidden = unfit.includes(name);
    fields.trials.box.hidden ||= fields.family.read() !== "binomial";
    const leading = kind === "formula" ? ["family", "link", "trials"] : ["priors", "parameters"];
    if (this.#main.firstChild !== fields[leading[0]].box) {
      this.#options.box.append(...Object.values(fields).map(({ box }) => box));
      this.#main.append(...leading.map((name) => fields[name].box));
    }
    const given = [...this.#options.box.children].filter(
      (box) => !box.hidden && [...box.querySelectorAll("input, textarea")].some((c) => c.value),
    );
    const summary = kind === "formula" ? "Name, priors and more" : "Name, bounds and more";
    this.#more.firstChild.textContent = summary + (given.length ? ` (${given.length} set)` : "");
  }

  /** Offers to correct the slips that a newcomer makes most. */
  #suggest(kind, { distributions, functions }) {
    let text = withBackticks(this.text);
    if (kind !== "log_likelihood")
      text = text.replace(/^((?:`[^`]*`|[^`~=<>!])+)=([^=~]+)$/, "$1~$2");
    const called = text.match(/~\s*(\w+)\(/)?.[1];
    const isStatement = distributions.some((d) => d.name === called) && !functions.includes(called);
    const meant = kind === "formula" && isStatement ? "likelihood" : kind;
    this.#mend.hidden = text === this.text && meant === kind;
    const what = meant === kind ? "" : "the likelihood ";
    this.#mend.replaceChildren(`Did you mean ${what}`, make("code", {}, text), "?");
    this.#mend.onclick = () => {
      this.#kind.write(meant);
      this.#text.write(text);
      this.input.focus();
      changed(this.input);
    };
  }

  #offer(families) {
    const { family, link } = this.#options.fields;
    const chosen = families.find(({ name }) => name === (family.read() ?? "normal"));
    if (!chosen || chosen === this.#offered) return;
    this.#offered = chosen;
    const choices = (names, usual) =>
      Object.fromEntries(names.map((name) => [name === usual ? "" : name, name]));
    family.offer(
      choices(
        families.map(({ name }) => name),
        "normal",
      ),
    );
    link.offer(choices(chosen.links, chosen.links[0]));
  }
}
