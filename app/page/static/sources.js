// Where a file comes from: the picker, a drop, or an example.

import { Problem, call, json } from "./api.js";
import { useFile } from "./data.js";
import { button, byId } from "./dom.js";
import { dropExampleModels, useExampleModels } from "./models.js";
import { clearProblems, showProblem } from "./problems.js";
import { VERBS, useQuestion } from "./question.js";

let isExample = false;

function useOwnFile(file) {
  if (isExample) useQuestion("mle");
  isExample = false;
  dropExampleModels();
  useFile(file);
}

async function useExample({ file, question, credit, path, request }) {
  const url = `page/${file}`;
  const content = await (await call(url)).blob();
  isExample = true;
  useQuestion(endpointOf(path), request);
  useExampleModels(request.models ?? [request.model]);
  if (await useFile(new File([content], file), { url, credit: `${question} Data: ${credit}` })) {
    byId("form").requestSubmit();
  }
}

const endpointOf = (path) => path.replace("/v1/", "");

function refuse(problem) {
  clearProblems(byId("source"));
  showProblem(problem, { box: byId("source") });
}

export async function offerExamples() {
  for (const example of await json("page/examples.json")) {
    if (!(endpointOf(example.path) in VERBS)) continue;
    byId("examples").append(button(() => useExample(example).catch(refuse), example.title));
    byId("examples").hidden = false;
  }
}

byId("file").onchange = ({ target }) => {
  if (target.files.length) useOwnFile(target.files[0]);
  target.value = ""; // or choosing the same file again, once it is corrected, would do nothing
};

// The whole page takes a drop, as a browser would otherwise leave it to open the file.
function onDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type !== "drop") return;
  const { files } = event.dataTransfer;
  if (files.length === 1) useOwnFile(files[0]);
  else refuse(new Problem({ detail: "Drop one file at a time." }));
}

for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag);
