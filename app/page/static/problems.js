// Shows a problem beside what it is about.

import { make, newId } from "./dom.js";

const CONTEXT = 40; // characters of model text on each side of the fault

/** `box` gains the message, and `control` is the input at fault, if there is one. */
export function showProblem(problem, { box, control }, { focus = true, cures = [] } = {}) {
  const message = make("div", { className: "problem", id: newId(), tabIndex: -1 });
  message.setAttribute("role", "alert");
  message.append(make("p", {}, problem.message));
  const fault = split(problem);
  if (fault) message.append(excerpt(fault));
  if (problem.row && !/\brow\b|\bline\b/i.test(problem.message)) {
    message.append(make("p", {}, `This is in row ${problem.row} of the data.`));
  }
  if (cures.length) message.append(make("div", { className: "buttons" }, ...cures));
  box.append(message);
  for (let at = box; at; at = at.parentElement) if (at.tagName === "DETAILS") at.open = true;

  control?.setAttribute("aria-invalid", "true");
  control?.setAttribute("aria-errormessage", message.id);
  if (focus) (control ?? message).focus({ preventScroll: true });
  const start = fault && control?.setSelectionRange ? control.value.indexOf(problem.text) : -1;
  if (start >= 0)
    control.setSelectionRange(start + fault.before.length, start + fault.before.length);
  box.scrollIntoView({ block: "nearest" });
}

export function clearProblems(within) {
  for (const message of within.querySelectorAll(".problem")) message.remove();
  for (const control of within.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-errormessage");
  }
}

/** The text around the fault. The server counts code points, where JavaScript counts halves. */
function split({ text, character }) {
  if (!text || !character) return null;
  const points = [...text];
  const rest = points.slice(character - 1).join("");
  const [at] = rest.match(/^(`[^`]+`|[\p{L}\p{M}\p{N}_.]+|.?)/su);
  return { before: points.slice(0, character - 1).join(""), at, after: rest.slice(at.length) };
}

function excerpt({ before, at, after }) {
  const [left, right] = [[...before], [...after]];
  return make(
    "code",
    {},
    (left.length > CONTEXT ? "…" : "") + left.slice(-CONTEXT).join(""),
    make("mark", {}, at || " "),
    right.slice(0, CONTEXT).join("") + (right.length > CONTEXT ? "…" : ""),
  );
}
