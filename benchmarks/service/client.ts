// An upload, a job and a comparison, through types generated from /openapi.json.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

const client = createClient<paths>({
  baseUrl: process.env.CREDENCE_URL,
  headers: { Authorization: `Bearer ${process.env.CREDENCE_KEY}` },
});

const rows = Array.from({ length: 40 }, (_, x) => `${x},${2 * x + Math.sin(7 * x)}`);
const upload = await client.POST("/v1/datasets", {
  body: ["x,y", ...rows].join("\n"),
  bodySerializer: (file) => file,
  headers: { "Content-Type": "application/octet-stream" },
});
assert(upload.data, upload.error?.detail);
assert.equal(upload.data.rows, 40);

const body = {
  dataset: upload.data.id,
  models: [
    { name: "flat", formula: "y ~ 1" },
    { name: "line", formula: "y ~ x" },
  ],
};
const comparison = await client.POST("/v1/compare", { body });
assert(comparison.data && "verdict" in comparison.data, comparison.error?.detail);
assert.equal(comparison.data.verdict.prediction.model, "line");

const accepted = await client.POST("/v1/compare", {
  body,
  params: { header: { Prefer: "respond-async" } },
});
assert(accepted.data && "status" in accepted.data, accepted.error?.detail);
let job = accepted.data;
for (let polls = 0; !job.finished_at && polls < 600; polls++) {
  await setTimeout(100);
  const polled = await client.GET("/v1/jobs/{id}", { params: { path: { id: job.id } } });
  assert(polled.data, polled.error?.detail);
  job = polled.data;
}
assert.deepEqual(job.result, comparison.data);
console.log(`The job ${job.status}. ${comparison.data.verdict.prediction.summary}`);
