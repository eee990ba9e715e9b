// What is asked of the models, and the request that asks it.

import { Problem } from "./api.js";
import { byId } from "./dom.js";
import { choice, column, number, object, several } from "./fields.js";
import { addModel, allModels, writtenModels } from "./models.js";

export const VERBS = { mle: "Fit", evaluate: "Evaluate", compare: "Compare" };
const CRITERIA = {
  aic: "AIC",
  bic: "BIC",
  dic: "DIC",
  waic: "WAIC",
  wbic: "WBIC",
  loo: "LOO",
  free_energy: "Free energy",
};
const auto = { placeholder: "automatic" };

const settings = object({
  criteria: several("Criteria", CRITERIA, { hint: "Leave them all unticked for the usual ones" }),
  level: number("Level of intervals", { placeholder: "0.95" }),
  seed: number("Seed", { placeholder: "0" }),
  leave_out: column("Leave out groups", { hint: "A column, for WAIC and LOO" }),
  sampler: object({
    precision: number("Precision", { ...auto, hint: "Largest Monte Carlo error" }),
    min_ess: number("Effective draws", { placeholder: "1000" }),
    max_seconds: number("Most seconds", auto),
  }),
  interval: choice("Intervals", { "": "automatic", wald: "Wald", profile: "profile likelihood" }),
  optimizer: object({ restarts: number("Restarts", auto) }),
});
const OF_FITS = ["interval", "optimizer"];
const OF_SAMPLING = ["criteria", "leave_out", "sampler"];

const question = byId("form").elements.question;
const which = byId("which");
let isChosen = false; // until it is, the question follows the number of models
let offered = [];

const numberOf = (model) => allModels().indexOf(model) + 1;

export function arrangeQuestion() {
  const written = writtenModels();
  if (!isChosen) question.value = written.length > 1 ? "compare" : "mle";
  byId("run").textContent = VERBS[question.value];
  const unfit = question.value === "mle" ? OF_SAMPLING : OF_FITS;
  for (const [name, { box }] of Object.entries(settings.fields)) box.hidden = unfit.includes(name);

  const selected = offered[which.selectedIndex];
  const caption = (model) => `Model ${numberOf(model)}: ${model.text}`;
  offered = written;
  which.replaceChildren(...offered.map((m) => new Option(caption(m), "", false, m === selected)));
  byId("which-field").hidden = question.value === "compare" || written.length < 2;
}

/** Takes an example's question and settings. With none, it goes back to the defaults. */
export function useQuestion(endpoint, request) {
  isChosen = endpoint === "evaluate";
  question.value = endpoint;
  settings.write(request);
}

/** Whether there are enough models for the question. */
export const isComplete = () => writtenModels().length > (question.value === "compare" ? 1 : 0);

export function requireModels() {
  if (isComplete()) return;
  const spare = allModels().find((model) => !model.text) ?? addModel();
  const detail = writtenModels().length
    ? "A comparison needs a second model. Write one here, or choose Fit."
    : "Write a model here: what is to be explained, then ~, then what explains it.";
  throw new Problem({ detail, place: spare.place([]) });
}

/** The endpoint, its body without the dataset, and where on the page a problem with it belongs. */
export function currentRequest() {
  const endpoint = question.value;
  const models = endpoint === "compare" ? writtenModels() : [offered[which.selectedIndex]];
  const values = models.map((model) => model.read());
  const subject = endpoint === "compare" ? { models: values } : { model: values[0] };
  return {
    endpoint,
    body: { ...subject, ...settings.read() },
    /** The server counts models from 0, and spells out the path that the place already shows. */
    reword: (detail, isPlaced) =>
      (isPlaced ? detail.replace(/^\S+: should/, "This should") : detail).replace(
        /\bmodels\[(\d+)\]/g,
        (all, at) => (models[at] ? `Model ${numberOf(models[at])}` : all),
      ),
    place(problem) {
      const [top, ...rest] = problem.field;
      if (top === "model") return models[0].place(rest, problem);
      if (top !== "models") return settings.place(problem.field, problem);
      return models[rest[0]]?.place(rest.slice(1), problem) ?? { box: byId("models") };
    },
  };
}

byId("settings").append(settings.box);
byId("questions").onclick = ({ target }) => void (isChosen ||= target.type === "radio");
