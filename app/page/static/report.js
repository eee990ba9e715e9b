// Shows a report, and saves it. The frame's sandbox lets no script run in it.

import { byId, make } from "./dom.js";

const frame = byId("report");
const loaded = new Promise((resolve) => {
  if (document.readyState === "complete") resolve();
  else addEventListener("load", resolve);
});
let saved = null; // a link to the report as it came

// The frame is as tall as the report, so that a phone has one thing to scroll.
function fit() {
  frame.height = Math.ceil(frame.contentDocument.documentElement.getBoundingClientRect().height);
}
const fitting = new ResizeObserver(() => requestAnimationFrame(fit));

export async function showReport(html, fileName) {
  await loaded;
  const report = frame.contentDocument;
  fitting.disconnect();
  report.open();
  report.write(html);
  report.close();
  fitting.observe(report.documentElement);

  if (saved) URL.revokeObjectURL(saved.href);
  const href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  saved = make("a", { href, download: fileName });
  frame.hidden = byId("save").hidden = false;
  byId("no-report").hidden = true;
  fit();
}

/** Takes the reader to the report. */
export function turnToReport() {
  byId("report-title").focus({ preventScroll: true });
  byId("result").scrollTop = 0;
  byId("result").scrollIntoView({ block: "start" });
}

byId("save").onclick = () => saved.click();
