/** Imports files that are chosen, or dropped anywhere on the page. */

import { call, failureIn, STOPPED } from "./api.js";
import { byId, element, setText, sizeText } from "./dom.js";
import { inert } from "./inert.js";
import { reportParts } from "./report.js";

/** @import { Report } from "./api.js" */

const PROGRESS_MS = 400;
/** @type {Record<string, string>} */
const OUTCOMES = { complete: "Imported.", partial: "Import incomplete.", failed: "Nothing was imported." };
const UNFINISHED = "unfinished uploads";
let queue = Promise.resolve();
/** @type {Set<{name: string, sent: boolean}>} `sent`: the receiver has all of it, and imports it without this page. */
const unfinished = new Set();

export function acceptFiles() {
  showInterrupted();
  addEventListener("beforeunload", (event) => [...unfinished].some(({ sent }) => !sent) && event.preventDefault());
  // A page cannot keep the files themselves across a reload, so it keeps their names.
  addEventListener("pagehide", () => sessionStorage.setItem(UNFINISHED, JSON.stringify([...unfinished])));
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

function showInterrupted() {
  for (const { name, sent } of JSON.parse(sessionStorage.getItem(UNFINISHED) ?? "[]")) {
    const status = sent
      ? element("p", "It was received before the page was reloaded. Its result is under Past imports.")
      : Object.assign(element("p", "Not imported, because the page was reloaded. Choose this file again."), {
          className: "notice problem",
        });
    addCard(name, status);
  }
  sessionStorage.removeItem(UNFINISHED);
}

/**
 * @param {string} name
 * @param {...Node} parts
 */
function addCard(name, ...parts) {
  const card = Object.assign(element("div", element("h3", inert(name)), ...parts), { className: "upload" });
  byId("uploads").prepend(card);
  return card;
}

/** @param {File} file */
function enqueue(file) {
  const account = /** @type {HTMLInputElement} */ (byId("upload-account")).value.trim();
  const bar = Object.assign(element("progress"), { max: 1, value: 0, ariaLabel: "Progress" });
  const status = Object.assign(element("p", "Waiting…"), { role: "status" });
  const card = addCard(file.name, bar, status);
  const upload = { name: file.name, sent: false };
  unfinished.add(upload);
  queue = queue.then(async () => {
    card.scrollIntoView({ block: "nearest" });
    try {
      const report = await send(file, account, bar, status, () => (upload.sent = true));
      const link = Object.assign(element("a", "Search and read"), { href: "#chats" });
      status.replaceChildren(`${OUTCOMES[report.outcome]} `, link);
      card.append(...reportParts(report));
    } catch (error) {
      status.className = "notice problem";
      setText(status, inert(/** @type {Error} */ (error).message));
    }
    unfinished.delete(upload);
    bar.remove();
    card.scrollIntoView({ block: "nearest" });
    dispatchEvent(new Event("archivechange"));
  });
}

/**
 * @param {File} file
 * @param {string} account
 * @param {HTMLProgressElement} bar
 * @param {HTMLElement} status
 * @param {() => void} onSent
 * @returns {Promise<Report>}
 */
async function send(file, account, bar, status, onSent) {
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
  request.upload.addEventListener("load", onSent);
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
