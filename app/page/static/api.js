// Calls to the public API. Paths are relative, so that they hold behind a proxy's prefix.

import { byId } from "./dom.js";

/** A problem document, from the server or in its form. */
export class Problem extends Error {
  constructor(members) {
    super(members.detail);
    Object.assign(this, { field: [] }, members);
  }
}

const KEY_CODES = ["missing_key", "invalid_key"];
const UNREACHABLE = {
  code: "unreachable",
  detail: "The server cannot be reached. Check that it is running, and try again.",
};

let key = "";
let asking = null;

export const usesKey = () => key !== "";

/** Gives the response or throws a `Problem`. If the server wants a key, it asks and tries again. */
export async function call(path, options = {}) {
  for (;;) {
    const tried = key;
    const response = await send(path, options);
    if (response.ok) return response;
    const problem = await problemOf(response);
    if (!KEY_CODES.includes(problem.code)) throw problem;
    if (key === tried && !(await (asking ??= askForKey()))) {
      throw new Problem({ code: problem.code, detail: "This server needs an API key." });
    }
  }
}

export const json = async (path, options) => (await call(path, options)).json();

/** Deletes something without a word, even as the page closes. */
export function discard(path) {
  send(path, { method: "DELETE", keepalive: true }).catch(() => {});
}

async function send(path, options) {
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  try {
    return await fetch(path, { ...options, headers });
  } catch {
    options.signal?.throwIfAborted();
    throw new Problem(UNREACHABLE);
  }
}

async function problemOf(response) {
  if (response.headers.get("Content-Type") === "application/problem+json") {
    return new Problem(await response.json());
  }
  const { status, statusText } = response;
  const answer = `${status} ${statusText}`.trim();
  return new Problem({ status, detail: `A proxy before the server answered ${answer}.` });
}

async function askForKey() {
  const dialog = byId("key-dialog");
  byId("key-refused").hidden = !key;
  dialog.returnValue = "";
  dialog.showModal();
  byId("key").select();
  await new Promise((resolve) => (dialog.onclose = resolve));
  asking = null;
  if (dialog.returnValue) key = byId("key").value.trim();
  return dialog.returnValue !== "";
}
