// The list of models.

import { json } from "./api.js";
import { sampleFormula } from "./columns.js";
import { byId, changed, counted } from "./dom.js";
import { Model } from "./model.js";

const list = byId("models");
let models = [];
let setAside = []; // typed models that were removed, and can be brought back
let focused = null;
let catalogue = { families: [], distributions: [], functions: [] };

export const allModels = () => models;

/** One with no text is a spare card, and no model. */
export const writtenModels = () => models.filter((model) => model.text);

export function arrangeModels() {
  const sample = sampleFormula();
  const formulas = [sample, `${sample.split(" ~ ")[0]} ~ 1`];
  models.forEach((model, at) => {
    const formula = at < formulas.length ? `such as  ${formulas[at]}` : "";
    model.arrange({ number: at + 1, isAlone: models.length === 1, catalogue, formula });
  });
  byId("bring-back").hidden = !setAside.length;
  byId("bring-back").textContent = `Bring back ${counted(setAside.length, "model")}`;
}

export function addModel() {
  const model = newModel();
  replace([...models, model]);
  return model;
}

export function useExampleModels(examples) {
  replace(examples.map(newModel));
}

/** Leaves what the user typed, and two cards at least. */
export function dropExampleModels() {
  const kept = models.filter((model) => model.isTyped || !model.text);
  if (kept.length === models.length && models.length) return;
  while (kept.length < 2) kept.push(newModel());
  replace(kept);
}

export async function loadCatalogue() {
  if (catalogue.families.length) return;
  catalogue = await json("v1/distributions");
  byId("distributions").textContent = catalogue.distributions.map((d) => d.signature).join(", ");
  byId("functions").textContent = catalogue.functions.join(", ");
  arrangeModels();
}

function newModel(values) {
  const model = new Model(() => {
    replace(models.filter((other) => other !== model));
    byId("add-model").focus();
  });
  if (values) model.write(values);
  model.input.onfocus = () => (focused = model);
  return model;
}

function replace(next) {
  const isLost = (model) => model.isTyped && model.text && !next.includes(model);
  setAside = [...setAside, ...models].filter(isLost);
  models = next;
  list.replaceChildren(...models.map((model) => model.box));
  changed(list);
}

byId("add-model").onclick = () => addModel().input.focus();
byId("bring-back").onclick = () => {
  const [first] = setAside;
  replace([...writtenModels(), ...setAside]);
  first.input.focus();
};
byId("columns").addEventListener("pick", ({ detail: name }) => {
  (models.includes(focused) ? focused : models[0]).insert(name);
});
