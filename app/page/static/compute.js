// Gets a report from the server: by a job where that shows progress, and else by a plain request.

import { Problem, call, discard, json } from "./api.js";

const HTML = { Accept: "text/html" };
const SOONEST_MS = 25;
const LATEST_MS = 1000;
const QUEUED_MS = 1000; // a job that has waited longer is behind others, or has no node

/** `tell(words, share)` hears how it goes. Aborting `signal` stops the work on the server too. */
export async function compute(endpoint, body, { isSmall, signal, tell }) {
  const post = (headers, signal) =>
    call(`v1/${endpoint}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...headers },
      body: JSON.stringify(body),
      signal,
    });

  tell("Computing…");
  // A fit reports no progress, so a small one is spared the queue.
  if (!(endpoint === "mle" && isSmall) && (await hasNodes(signal))) {
    // Not aborted, since only its answer tells which job to cancel.
    const { id } = await (await post({ Prefer: "respond-async" })).json();
    const forget = () => discard(`v1/jobs/${id}?forget=true`);
    signal.addEventListener("abort", forget); // at once, in case the page is closing
    try {
      if (await hasEnded(id, signal, tell)) {
        return await reportIn(await call(`v1/jobs/${id}/result`, { headers: HTML, signal }));
      }
    } finally {
      signal.removeEventListener("abort", forget);
      forget();
    }
    tell("Computing…");
  }
  return reportIn(await post(HTML, signal));
}

/** JSON does not escape the user's markup, so it must never be shown as a report. */
function reportIn(response) {
  if (response.headers.get("Content-Type")?.startsWith("text/html")) return response.text();
  throw new Problem({ detail: "The answer is no report. Does a proxy drop the Accept header?" });
}

const hasNodes = async (signal) => (await json("ready", { signal })).nodes > 0;

/** Waits for a job. False if no node is left to run it. */
async function hasEnded(id, signal, tell) {
  const started = performance.now();
  for (;;) {
    const waited = performance.now() - started;
    // So the wait for a poll adds a tenth at most to the time that the job takes.
    const pause = Math.max(SOONEST_MS, Math.min(waited / 10, LATEST_MS));
    await new Promise((resolve) => setTimeout(resolve, pause));
    try {
      const { status, progress } = await json(`v1/jobs/${id}`, { signal });
      if (status === "running") tell("Computing…", progress);
      else if (status !== "queued") return true;
      else if (waited > QUEUED_MS) {
        if (!(await hasNodes(signal))) return false;
        tell("Waiting for other jobs to end…");
      }
    } catch (error) {
      if (!(error instanceof Problem && (error.code === "unreachable" || error.status > 500))) {
        throw error;
      }
      tell("Waiting for the server to answer…"); // a job outlives a restart
    }
  }
}
