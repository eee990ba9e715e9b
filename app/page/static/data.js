// The chosen file: how it is read, and what the reader says of it.

import { Problem } from "./api.js";
import { showColumns } from "./columns.js";
import { button, byId, changed, counted, make, say } from "./dom.js";
import { choice, lines, number, object, text, words } from "./fields.js";
import { clearProblems, showProblem } from "./problems.js";
import { Upload } from "./upload.js";

const detected = (...values) => ({
  "": "detect",
  ...Object.fromEntries(values.map((v) => [v, v])),
});
const auto = { placeholder: "detect" };

// The reader's messages name these options as the API does, so the labels keep to those names.
const reading = object({
  sheet: text("Sheet", auto),
  encoding: text("Encoding", auto),
  separator: choice("Separator", detected("comma", "semicolon", "tab", "pipe", "space")),
  decimal: choice("Decimal mark", detected("point", "comma")),
  header_row: number("Header row", { ...auto, hint: "Its line, or 0 for none" }),
  last_row: number("Last row", { ...auto, hint: "The last line of data" }),
  skip_rows: words("Skip rows", { hint: "Lines, such as 2, 14" }),
  pad_rows: choice("Pad rows", { "": "no", true: "yes" }, { hint: "Fills short lines" }),
  date_order: choice("Date order", detected("dmy", "mdy", "ymd")),
  missing: lines("Missing values", { hint: "Such as -99, one per line" }),
  text: lines("Text columns", { hint: "Kept as labels, one per line" }),
  numbers: lines("Number columns", { hint: "Even 007, one per line" }),
});
const LISTS = ["skip_rows", "missing", "text", "numbers"];
// An answer that a message offers, as in "Set decimal=comma to read 1.234".
const OFFER = new RegExp(
  `(?<= )(${Object.keys(reading.fields).join("|")})=(.+?)(?= to (?:read|keep|leave) | if the|\\.$)`,
  "g",
);

const section = byId("source").parentElement;
let current = null;

export const currentUpload = () => current;

export function requireUpload() {
  if (current) return current;
  const place = { box: byId("source"), control: byId("file") };
  throw new Problem({ detail: "Choose a file or an example first.", place });
}

/** `url` and `credit` are an example's. */
export function useFile(file, { url, credit = "" } = {}) {
  // Another file's lines and columns mean nothing here, but a corrected one keeps its options.
  if (file.name !== current?.file.name) {
    reading.write();
    byId("reading").open = false;
  }
  say(byId("credit"), credit);
  byId("reading").hidden = false;
  show(file.name, null);
  return read(new Upload(file, reading.read() ?? {}, { url }), { focus: true });
}

export function showUploadProblem(problem, { focus = true } = {}) {
  const cures = offersIn(problem).map((offer) => button(() => answer(...offer), offer.join("=")));
  const place = reading.place(problem.field, problem) ?? { box: byId("source") };
  clearProblems(section);
  if (focus && place.control) reading.box.prepend(place.box); // the question before the rest
  showProblem(problem, place, { focus, cures });
}

/** The options and values that a message holds out. Any other can still be typed. */
function offersIn({ code, message }) {
  if (code === "ambiguous_sheet") {
    const [listing] = message.split(" Name the one");
    return [...listing.matchAll(/(?<= )(['"])(.+?)\1(?=[,. ])/g)].map((name) => ["sheet", name[2]]);
  }
  const offers = [...message.matchAll(OFFER)].map(([, name, value]) => [name, value]);
  return offers.filter(([name]) => name !== "encoding"); // which is only ever an example
}

async function answer(name, value) {
  const field = reading.fields[name];
  field.write(LISTS.includes(name) ? [...(field.read() ?? []), value] : value);
  if (!(await readAgain({ focus: true }))) return;
  byId("reading").open = false;
  byId("columns").firstElementChild.focus();
}

function readAgain(how) {
  const { file, url } = current;
  return read(new Upload(file, reading.read() ?? {}, { url, earlier: current }), how);
}

/** Whether the file could be read. */
async function read(upload, how) {
  current?.release();
  current = upload;
  section.dispatchEvent(new Event("upload", { bubbles: true }));
  say(byId("data-status"), `Reading ${upload.file.name}…`);
  try {
    await describe(upload);
    return true;
  } catch (error) {
    if (error.name === "AbortError") return false;
    if (!(error instanceof Problem)) throw error;
    show(upload.file.name, null);
    say(byId("data-status"), `${upload.file.name} was not read.`);
    showUploadProblem(error, how);
    return false;
  }
}

/** Stores the upload if it is not stored, and shows what the server made of it. */
export async function describe(upload) {
  const dataset = await upload.stored();
  clearProblems(section);
  show(upload.file.name, dataset);
  return dataset;
}

let shown = null;

function show(name, dataset) {
  if (dataset && dataset === shown) return;
  shown = dataset;
  const { rows, columns = [], warnings = [], read_as = {} } = dataset ?? {};
  if (dataset) {
    const size = `${counted(rows, "row")}, ${counted(columns.length, "column")}`;
    byId("data-status").replaceChildren(make("bdi", {}, name), `: ${size}`);
  }
  byId("data-warnings").replaceChildren(...warnings.map(({ message }) => make("li", {}, message)));
  const found = Object.entries(read_as).map(([what, how]) => `${what.replace("_", " ")}: ${how}`);
  say(byId("read-as"), found.join(" · "));
  showColumns(columns);
  changed(section);
}

byId("reading-fields").append(reading.box);
reading.box.onchange = () => readAgain({ focus: false });
reading.box.onkeydown = (event) => {
  if (event.key !== "Enter" || event.target.tagName !== "INPUT") return;
  event.preventDefault(); // which would run the models
  readAgain({ focus: false });
};
