/** Shows a run in plain words. */

import { byId, counted, element, setCounts, setText, sizeText } from "./dom.js";
import { isRemembered } from "./receiver/known-receivers.js";

/** @import { Problem } from "./problem.js" */
/** @import { DeliveryProgress } from "./receiver/courier.js" */
/** @import { Standing } from "./receiver/known-receivers.js" */
/** @import { Run } from "./run/run.js" */

const LONG_RUN_CHATS = 200;
const MINUTE = 60_000;
const NOTICEABLE_WAIT_MS = 5000;
/** @type {Record<string, string>} */
const WHY_SINGLY = {
  thin: "ChatGPT's faster route gave an incomplete chat",
  bare: "ChatGPT's faster route gives no messages",
  missing: "This account does not have ChatGPT's faster route",
  failing: "ChatGPT's faster route is failing",
};
const TITLE = document.title;

/**
 * @param {Run} run
 * @param {Problem | null} ownProblem An error from before the run could start.
 * @param {boolean} busy Whether a button's action is still running.
 * @param {Standing | undefined} standing
 */
export function showRun(run, ownProblem, busy, standing) {
  const { state, reader } = run;
  const active = run.isReading || run.isDelivering;
  const unfinished = state.account !== null && !state.finished;
  const ended = state.finished && !active;
  // An earlier run's result must not pass for the result of the button that was just pressed.
  const isOutdated = !unfinished && !active && (busy || ownProblem !== null);
  const done = ended && !isOutdated;
  const problems = [ownProblem, run.readProblem, run.deliveryProblem].flatMap((problem) => problem ?? []);
  const codes = [...new Set(problems.map(({ code }) => code))];
  const counting = !isOutdated && state.listingDone && (reader?.progress.phase ?? "reading") === "reading";
  const stopped = !run.isReading && (!state.listingDone || state.left > 0 || !run.isDelivering);
  const shown = {
    start: !unfinished && !active,
    reread: !unfinished && !active,
    resume: unfinished && (stopped || problems.length > 0),
    pause: run.isReading && !run.tryingAgainAt,
    cancel: unfinished || active,
    retry: ended && (state.failed.size > 0 || state.gaps.length > 0),
    "open-site": codes.some((code) =>
      ["session_expired", "bot_check", "workspace_changed", "tab_unusable"].includes(code),
    ),
    problem: problems.length > 0,
    bar: counting && !done,
    shortcut: counting && reader !== null && state.left > LONG_RUN_CHATS && reader.timeLeft > 60 * MINUTE,
    "files-left": done && filesLeftText(run) !== "",
    failures: !isOutdated && state.failed.size + state.gaps.length > 0,
    "before-deleting": done,
    "set-up": done && state.listed.size > 0 && standing !== undefined && standing !== "always-accepts",
  };
  for (const [id, visible] of Object.entries(shown)) byId(id).hidden = !visible;
  for (const button of byId("run").querySelectorAll("button")) button.disabled = busy;
  setText(byId("make-offer"), isRemembered(standing) ? "Set up one click" : "Remember this browser");
  const files = /** @type {HTMLInputElement} */ (byId("files"));
  files.disabled = !shown.start;
  files.checked = unfinished ? state.withFiles : files.defaultChecked;

  const again = run.tryingAgainAt ? ` Trying again automatically at ${timeOfDay(run.tryingAgainAt)}.` : "";
  setText(byId("problem"), [...new Set(problems.map(({ message }) => message))].join(" ") + again);
  byId("problem").dataset.code = codes.join(" ");
  // Step 3 may be scrolled out of view, and this tab may be in the background.
  const mustAccept = run.delivery?.phase === "waiting";
  const status = isOutdated ? "" : done ? summaryOf(run) : statusOf(run);
  const boxes = isRemembered(standing) ? "“Always accept”" : "“Remember this browser” or “Always accept”";
  const tick = mustAccept && state.reread === "one" ? ` There, tick ${boxes}.` : "";
  setText(byId("status"), mustAccept ? `${status} Now accept the offer in moorage.${tick}` : status);
  document.title = `${mustAccept || problems.length ? "(!) " : ""}${TITLE}`;
  setText(byId("pace"), counting ? paceOf(run) : listingOf(run));
  setText(byId("files-left"), filesLeftText(run));
  setText(byId("delivery"), deliveryText(run.delivery) + tick);
  setText(byId("estimate"), reader ? durationText(reader.timeLeft) : "");
  byId("bar").setAttribute("value", String(1 - state.left / (state.listed.size - state.archived.size || 1)));
  setCounts(byId("counts"), counting ? countsOf(run) : {});
  showFailures(run);
}

/** @param {DeliveryProgress | null} delivery */
export function deliveryText(delivery) {
  switch (delivery?.phase) {
    case "waiting":
      return "Waiting for you to accept the offer in moorage: in its panel, or in its terminal.";
    case "sending":
      return `Sending ${sizeText(delivery.total)} to moorage: ${Math.floor((10 * delivery.sent) / delivery.total) * 10}%.`;
    case "importing":
      return "moorage is importing.";
    case "reconnecting":
      return `${delivery.problem.message} Reconnecting automatically.`;
    default:
      return "";
  }
}

/** @param {Run} run */
function statusOf({ state, reader, isReading, isDelivering, tryingAgainAt, cancelled }) {
  if (cancelled) return cancelledText(cancelled);
  const whose = state.account?.name ? ` of ${state.account.name}` : "";
  if (reader?.progress.phase === "signing-in") return "Looking for your ChatGPT tab…";
  if (reader)
    return `${reader.progress.phase === "listing" ? "Listing" : "Reading"} the chats${whose}. Keep this tab open.`;
  if (!state.account || (isReading && !tryingAgainAt)) return "";
  if (state.listingDone && !state.left && isDelivering) return "All chats are read.";
  return "Paused. What was read is kept, and Resume continues from there.";
}

/** @param {NonNullable<Run["cancelled"]>} cancelled */
function cancelledText({ kept, discarded }) {
  const stays = kept
    ? `The archive keeps the ${counted(kept, "chat")} that this run imported.`
    : "The run had not finished importing any chats.";
  const lost = discarded ? ` Discarded here: ${counted(discarded, "chat")}, which the next run reads again.` : "";
  return `Cancelled. ${stays}${lost}`;
}

/** @param {Run} run */
function listingOf({ reader }) {
  const { listed, slowedUntil = 0 } = reader?.progress ?? {};
  return [listed ? `${counted(listed, "chat")} so far.` : "", slowedText(slowedUntil)].join(" ").trim();
}

/** @param {Run} run */
function paceOf({ state, reader }) {
  if (!reader || !state.left) return "";
  const { slowedUntil = 0, pacedUntil = 0 } = reader.progress;
  const why = WHY_SINGLY[reader.batchRouteStatus];
  const paced = `To keep your own ChatGPT working, the next chat is read at ${timeOfDay(pacedUntil)}.`;
  return [
    `${counted(state.left, "chat")} to go, ${durationText(reader.timeLeft)}.`,
    why && `${why}, so chats are read one at a time.`,
    slowedText(slowedUntil) || (pacedUntil > Date.now() + NOTICEABLE_WAIT_MS && paced),
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {number} until */
function slowedText(until) {
  return until > Date.now() ? `ChatGPT asked us to slow down; continuing at ${timeOfDay(until)}.` : "";
}

/** @param {Run} run */
function summaryOf({ state }) {
  const { listed, imported, failed, gaps, unread } = state;
  const raw = unread ? ` moorage stored ${unread} of them but could not read them; “moorage runs” says which.` : "";
  if (failed.size || gaps.length)
    return `Done, but incomplete: ${counted(imported, "chat")} imported. What is missing is listed below.${raw}`;
  if (imported) return `Done: ${counted(imported, "chat")} imported.${raw}`;
  if (state.filesFetched.size) return `Done: ${counted(state.filesFetched.size, "project file")} imported.`;
  if (!listed.size) return "Done. ChatGPT lists no chats in this account and workspace.";
  if (state.filesMissing.size) return "Done, but incomplete: no chat was new, and project files are missing.";
  if (!state.archivedIsConfirmed)
    return "Done. Nothing has changed since this browser's last copy. Update moorage to have the archive itself checked.";
  return state.withFiles ? "Done. Your archive was already up to date." : "Done. No chat was new or changed.";
}

/** @param {Run} run */
function filesLeftText({ state }) {
  if (!state.withFiles) {
    const found = state.filesSkipped ? ` The chats that were read have ${counted(state.filesSkipped, "file")}.` : "";
    return state.listed.size ? `Files were not copied.${found} To copy them, tick the box above and press Start.` : "";
  }
  const reasons = Object.entries({
    gone: "that ChatGPT no longer has",
    "too-large": "over the limit of 1 GiB",
    failed: "that failed to download (the next run tries again)",
    "not-allowed": "for which Chrome needs your permission (press Start and choose Allow)",
  }).flatMap(([reason, words]) => {
    const count = [...state.filesMissing.values()].filter((why) => why === reason).length;
    return count ? `${count.toLocaleString("en")} ${words}` : [];
  });
  return reasons.length
    ? `${counted(state.filesMissing.size, "file")} could not be copied: ${reasons.join("; ")}.`
    : "";
}

/** @param {Run} run */
function countsOf({ state }) {
  return {
    listed: state.listed.size,
    "already archived": state.archived.size,
    fetched: state.fetched.size,
    failed: state.failed.size,
    imported: state.imported,
    ...(state.withFiles ? { files: state.filesFetched.size, "files unavailable": state.filesMissing.size } : undefined),
  };
}

/** @param {Run} run */
function showFailures({ state }) {
  const chats = Array.from(
    state.failed,
    ([id, reason]) => `“${state.listed.get(id)?.title ?? "Untitled"}” (${id}): ${reason}`,
  );
  const lines = [...state.gaps, ...chats];
  if (byId("failures").textContent !== lines.join(""))
    byId("failures").replaceChildren(...lines.map((line) => element("li", line)));
}

/** @param {number} milliseconds */
function durationText(milliseconds) {
  const minutes = Math.round(milliseconds / MINUTE);
  if (minutes < 1) return "less than a minute";
  return `about ${minutes < 90 ? counted(minutes, "minute") : counted(Math.round(minutes / 60), "hour")}`;
}

/** @param {number} time */
function timeOfDay(time) {
  return new Date(time).toLocaleTimeString([], { timeStyle: "short" });
}
