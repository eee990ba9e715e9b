// The form as commands for a POSIX shell.

import { usesKey } from "./api.js";
import { byId, say } from "./dom.js";

const quoted = (text) => `'${text.replaceAll("'", String.raw`'\''`)}'`;
const address = (path) => {
  const url = new URL(path, location.href);
  url.username = url.password = "";
  return quoted(url.href);
};

/** JSON in which nothing is invisible, or means something to a terminal. */
const visible = (value) =>
  JSON.stringify(value).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character.replace(/./gs, (half) => `\\u${half.charCodeAt().toString(16).padStart(4, "0")}`),
  );

function commands(upload, { endpoint, body }) {
  const curl = usesKey() ? 'curl -sS -H "Authorization: Bearer $CREDENCE_API_KEY"' : "curl -sS";
  const send = `${curl} --fail --data-binary @- ${address(upload.path)}`;
  const members = Object.entries(body).map(([name, value]) =>
    name === "models"
      ? `"models": [\n    ${value.map(visible).join(",\n    ")}]`
      : `"${name}": ${visible(value)}`,
  );
  return [
    upload.url
      ? `upload=$(curl -sS ${address(upload.url)} |\n  ${send}) &&`
      : `upload=$(${send} \\\n  < ${quoted(upload.file.name)}) &&`,
    String.raw`dataset=$(printf %s "$upload" | sed 's/.*"id":"\([^"]*\)".*/\1/') &&`,
    `${curl} ${address(`v1/${endpoint}`)} \\`,
    "  -H 'Content-Type: application/json' \\",
    `  -d '{"dataset": "'"$dataset"${quoted(`",\n  ${members.join(",\n  ")}}`)} &&`,
    `${curl} -X DELETE ${address("v1/datasets/")}"$dataset"`,
  ].join("\n");
}

/** With no request, there is nothing to show. */
export function showCurl(upload, request) {
  byId("curl").hidden = !request;
  if (!request) return;
  const hints = [
    !upload.url && "Run it in the file's folder.",
    usesKey() && "Set CREDENCE_API_KEY to your key first.",
    "It prints JSON; add -H 'Accept: text/html' to the request for the report.",
  ];
  say(byId("command"), commands(upload, request));
  say(byId("curl-hint"), hints.filter(Boolean).join(" "));
  say(byId("copied"), "");
}

byId("copy").onclick = async () => {
  try {
    await navigator.clipboard.writeText(byId("command").textContent);
    say(byId("copied"), "Copied.");
  } catch {
    // Over plain HTTP, only localhost has a clipboard.
    getSelection().selectAllChildren(byId("command"));
    say(byId("copied"), document.execCommand("copy") ? "Copied." : "Selected: now copy it.");
  }
};
