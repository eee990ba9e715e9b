// Runs the form, and keeps its parts in step.

import { Problem } from "./api.js";
import { compute } from "./compute.js";
import { showCurl } from "./curl.js";
import { currentUpload, describe, requireUpload, showUploadProblem } from "./data.js";
import { byId, say } from "./dom.js";
import { arrangeModels, dropExampleModels, loadCatalogue } from "./models.js";
import { clearProblems, showProblem } from "./problems.js";
import { VERBS, arrangeQuestion, currentRequest, isComplete, requireModels } from "./question.js";
import { showReport, turnToReport } from "./report.js";
import { offerExamples } from "./sources.js";

const form = byId("form");
let running = null; // its AbortController
let reported = null; // the upload and the request of the report on show
let edited = 0; // when the user last changed a field

const summary = (request) => JSON.stringify([request?.endpoint, request?.body]);

function arrange() {
  arrangeModels();
  arrangeQuestion();
  const upload = currentUpload();
  let request = null;
  try {
    if (upload && isComplete()) request = currentRequest();
  } catch (error) {
    if (!(error instanceof Problem)) throw error; // half typed: a run will say what is wrong
  }
  showCurl(upload, request);
  byId("outdated").hidden =
    !reported || (reported.upload === upload && summary(reported.request) === summary(request));
}

async function run() {
  running?.abort();
  const own = (running = new AbortController());
  const started = performance.now();
  const clock = setInterval(() => {
    say(byId("elapsed"), `${Math.round((performance.now() - started) / 1000)} s`);
  }, 1000);
  own.signal.onabort = () => clearInterval(clock);
  let request = null;
  clearProblems(form);
  try {
    const upload = requireUpload();
    requireModels();
    request = currentRequest();
    const html = await reportOf(upload, request, own.signal);
    own.signal.throwIfAborted();
    const stem = upload.file.name.replace(/\.[^.]*$/, "");
    await showReport(html, `${stem}-${VERBS[request.endpoint].toLowerCase()}.html`);
    reported = { upload, request };
    // Someone who has gone on to edit a field keeps their place.
    const isEditing = edited > started;
    end("The report is ready.");
    arrange();
    if (!isEditing) turnToReport();
  } catch (error) {
    if (own.signal.aborted) return;
    end("");
    if (error.isOfUpload) return showUploadProblem(error);
    const place = error instanceof Problem && (error.place ?? request?.place(error));
    if (request) error.message = request.reword(error.message, Boolean(place));
    showProblem(error, place?.box.isConnected ? place : { box: byId("running") });
  }
}

async function reportOf(upload, { endpoint, body }, signal) {
  const tell = (words, share) => signal.aborted || showProgress(words, share);
  for (let isFirstTry = true; ; isFirstTry = false) {
    tell("Sending the data…");
    const { id } = await describe(upload);
    signal.throwIfAborted();
    try {
      return await compute(endpoint, { dataset: id, ...body }, { ...upload, signal, tell });
    } catch (error) {
      if (error.code !== "unknown_dataset" || !isFirstTry) throw error;
      upload.release(); // it expired, or was deleted by another
    }
  }
}

function showProgress(words, share) {
  say(byId("status"), words);
  byId("cancel").hidden = byId("progress").hidden = false;
  if (share) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
}

/** Stops whatever is left of the run. */
function end(words) {
  if (!running) return;
  running.abort();
  running = null;
  if (document.activeElement === byId("cancel")) byId("run").focus();
  byId("cancel").hidden = byId("progress").hidden = true;
  say(byId("status"), words);
  say(byId("elapsed"), "");
  tidy();
}

/** A phone closes a hidden page without telling it, so a small file is deleted before then. */
function tidy() {
  const upload = currentUpload();
  if (document.hidden && !running && upload?.isSmall && upload.isStored) upload.release();
}

form.oninput = ({ isTrusted }) => {
  if (isTrusted) edited = performance.now();
  arrange();
  tidy();
};
form.onsubmit = (event) => {
  event.preventDefault();
  run();
};
form.addEventListener("upload", () => {
  if (running) end("Cancelled, as the data changed.");
  else say(byId("status"), "");
});
byId("cancel").onclick = () => end("Cancelled.");
byId("key-dialog").addEventListener("close", ({ target }) => {
  if (target.returnValue) setTimeout(offerFamilies); // once the key is in use
});
document.addEventListener("visibilitychange", tidy);
addEventListener("pagehide", () => {
  end("Cancelled.");
  currentUpload()?.release();
});

function offerFamilies() {
  loadCatalogue().catch(() => {}); // the first upload meets the same problem, and shows it
}

dropExampleModels();
offerExamples();
offerFamilies();
