/** Imports files that are chosen, or dropped anywhere on the page. */

import { call, failureIn, STOPPED } from "./api.js";
import { byId, element, setText, sizeText } from "./dom.js";
import { inert } from "./inert.js";
import { reportParts } from "./report.js";

/** @import { Report } from "./api.js" */

const PROGRESS_MS = 400;
/** @type {Record<string, string>} */
const OUTCOMES = { complete: "Imported.", partial: "Import incomplete.", failed: "Nothing was imported." };
let queue = Promise.resolve();

export function acceptFiles() {
  const chooser = /** @type {HTMLInputElement} */ (byId("export-file"));
  chooser.addEventListener("change", () => {
    [...(chooser.files ?? [])].forEach(enqueue);
    chooser.value = "";
  });
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    location.hash = "#import";
    [...event.dataTransfer.files].forEach(enqueue);
  });
}

/** @param {File} file */
function enqueue(file) {
  const account = /** @type {HTMLInputElement} */ (byId("upload-account")).value.trim();
  const bar = Object.assign(element("progress"), { max: 1, value: 0, ariaLabel: "Progress" });
  const status = Object.assign(element("p", "Waiting…"), { role: "status" });
  const card = Object.assign(element("div", element("h3", inert(file.name)), bar, status), { className: "upload" });
  byId("uploads").prepend(card);
  queue = queue.then(async () => {
    try {
      const report = await send(file, account, bar, status);
      const link = Object.assign(element("a", "Search and read"), { href: "#chats" });
      status.replaceChildren(`${OUTCOMES[report.outcome]} `, link);
      card.append(...reportParts(report));
    } catch (error) {
      status.className = "notice problem";
      setText(status, inert(/** @type {Error} */ (error).message));
    }
    bar.remove();
    dispatchEvent(new Event("archivechange"));
  });
}

/**
 * @param {File} file
 * @param {string} account
 * @param {HTMLProgressElement} bar
 * @param {HTMLElement} status
 * @returns {Promise<Report>}
 */
async function send(file, account, bar, status) {
  // A dropped folder looks like a file until it is read.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => Promise.reject(new Error("This cannot be read. Drop a folder as a ZIP, or run “moorage import”.")));
  // Unlike fetch, XMLHttpRequest reports upload progress.
  const request = new XMLHttpRequest();
  request.upload.addEventListener("progress", ({ loaded }) => {
    bar.value = loaded / (file.size || 1);
    setText(status, loaded < file.size ? `Reading ${sizeText(file.size)}…` : "Importing…");
  });
  const timer = setInterval(async () => {
    const { progress } = await call("import").catch(() => ({ progress: {} }));
    bar.value = progress[file.name] ?? bar.value;
  }, PROGRESS_MS);
  await new Promise((resolve) => {
    request.addEventListener("loadend", resolve);
    request.open("POST", `api/import?${new URLSearchParams({ name: file.name, account })}`);
    request.send(file);
  });
  clearInterval(timer);
  if (request.status !== 200) throw new Error(request.status ? failureIn(request.responseText) : STOPPED);
  return JSON.parse(request.responseText);
}
