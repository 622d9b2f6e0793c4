/** Connects the page's fields and buttons to the run. */

import { byId, counted, element, ignoreDoublePresses, setText } from "./dom.js";
import { copyText, followCopies } from "./last-copy.js";
import { PairingView } from "./pairing-view.js";
import { asProblem, Problem } from "./problem.js";
import { Courier } from "./receiver/courier.js";
import { deliveryText, showRun } from "./run-view.js";
import { Journal } from "./run/journal.js";
import { sendExport } from "./run/official-export.js";
import { Run } from "./run/run.js";
import { checkAccount } from "./site/account-check.js";
import { FILE_HOSTS } from "./site/files.js";
import { SITE, SiteTab } from "./site/tab.js";
import { clock } from "./store/worker-client.js";

/** @import { RunChoices } from "./run/state.js" */

// A click that no page has picked up by then, because this one was slow or broken, starts nothing.
const CLICK_MS = 60_000;
const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));
const courier = new Courier(() => ({ address: field("address").value, code: field("code").value }), clock);
const pairing = new PairingView(courier);

/**
 * This must be the first thing that a click handler does, or Chrome refuses to ask.
 * @param {boolean} withFiles
 */
async function askPermission(withFiles) {
  const origins = withFiles ? [`${SITE}*`, FILE_HOSTS] : [`${SITE}*`];
  const asking = chrome.permissions.request({ origins }).catch(() => false);
  // The chats need only the site. Without access to the file hosts, the run reports the files that it left behind.
  if (!(await chrome.permissions.contains({ origins: [`${SITE}*`] })) && !(await asking))
    throw new Problem("permission_denied");
}

/** Presses Start or Resume, whichever is showing. During a run, neither is. */
function pressMainButton() {
  /** @type {HTMLElement | null} */ (byId("controls").querySelector(".primary:not([hidden])"))?.click();
}

/** A click on the toolbar button starts a copy, if the user has chosen to always accept this browser. */
async function takeToolbarClick() {
  const { clickedAt } = await chrome.storage.session.get("clickedAt");
  if (typeof clickedAt !== "number") return;
  await chrome.storage.session.remove("clickedAt");
  await pairing.refresh();
  if (pairing.standing !== "always-accepts" || clock.now() - clickedAt > CLICK_MS) return;
  pressMainButton();
  byId("run").scrollIntoView();
}

/** @param {Journal} journal */
function wireRun(journal) {
  /** @type {Problem | null} */
  let problem = null;
  let busy = false;
  const show = () => showRun(run, problem, busy, pairing.standing);
  const run = new Run(journal, courier, clock, show);
  pairing.onChange = show;
  const choices = (/** @type {RunChoices["reread"]} */ reread = undefined) => ({
    withFiles: field("files").checked,
    reread,
  });

  /** @param {() => Promise<void>} action */
  const perform = (action) => async () => {
    [problem, busy] = [null, true];
    const acting = action();
    show();
    await acting.catch((error) => (problem = asProblem(error)));
    busy = false;
    show();
    // The pressed button may be gone, and the keyboard's focus with it.
    /** @type {HTMLElement | null} */ (byId("controls").querySelector("button:not([hidden])"))?.focus({
      preventScroll: true,
    });
  };
  /** @param {() => Promise<void>} action */
  const connected = (action) =>
    perform(async () => {
      await askPermission(field("files").checked);
      await pairing.meet();
      await action();
    });

  const actions = {
    start: connected(() => run.start(choices())),
    reread: connected(() => run.start(choices("all"))),
    "make-offer": connected(() => run.start(choices("one"))),
    resume: connected(() => run.resume(choices())),
    retry: connected(() => run.retryFailed()),
    pause: perform(() => run.pause()),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  ignoreDoublePresses(byId("run"));
  byId("cancel").addEventListener("click", () => {
    const unsent = run.state.fetched.size - run.state.imported;
    if (!unsent || confirm(`Discard ${counted(unsent, "chat")} that moorage has not imported yet?`))
      perform(() => run.cancel())();
  });
  byId("open-site").addEventListener("click", () => chrome.tabs.create({ url: SITE }));
  field("code").addEventListener("keydown", ({ key }) => key === "Enter" && pressMainButton());
  show();
}

function wireExport() {
  let stop = new AbortController();
  byId("export-cancel").addEventListener("click", () => stop.abort());
  field("export-file").addEventListener("change", async () => {
    const file = field("export-file").files?.[0];
    if (!file) return;
    const say = (/** @type {string} */ text) => setText(byId("export-status"), text);
    stop = new AbortController();
    [field("export-file").disabled, byId("export-cancel").hidden] = [true, false];
    say(`Checking ${file.name}…`);
    try {
      const { counts, reason } = await sendExport(file, courier, stop.signal, (progress) =>
        say(deliveryText(progress)),
      );
      const outcomes = Object.entries(counts ?? {}).map(([outcome, number]) => `${number} ${outcome}`);
      say(`Imported ${file.name}: ${outcomes.join(", ")}. ${reason ?? ""}`.trim());
    } catch (error) {
      say(stop.signal.aborted ? "Cancelled." : asProblem(error).message);
    }
    [field("export-file").disabled, field("export-file").value, byId("export-cancel").hidden] = [false, "", true];
  });
}

function wireCheck() {
  byId("check").addEventListener("click", async () => {
    const tab = new SiteTab(clock);
    const report = field("check-report");
    [field("check").disabled, byId("check-result").hidden, report.value] = [true, false, "Checking…"];
    try {
      await askPermission(false);
      const browser = /Chrome\/\d+/.exec(navigator.userAgent)?.[0];
      report.value = await checkAccount(
        tab,
        clock,
        `moorage extension ${chrome.runtime.getManifest().version}, ${browser}`,
      );
    } catch (error) {
      report.value = asProblem(error).message;
    }
    await tab.release();
    field("check").disabled = false;
  });
  byId("check-copy").addEventListener("click", () => navigator.clipboard.writeText(field("check-report").value));
}

async function wireFilesChoice() {
  const { withFiles = true } = await chrome.storage.local.get("withFiles");
  field("files").checked = field("files").defaultChecked = Boolean(withFiles);
  field("files").addEventListener("change", () => {
    // The page returns to `defaultChecked` after showing the choice of a resumed run.
    field("files").defaultChecked = field("files").checked;
    chrome.storage.local.set({ withFiles: field("files").checked });
  });
}

// One page at a time may hold the run's files. Holding a lock also keeps Chrome from freezing this tab.
navigator.locks
  .request("run", { signal: AbortSignal.timeout(2000) }, async () => {
    await pairing.open();
    await followCopies((copies) =>
      byId("last-copies").replaceChildren(...copies.map((copy) => element("p", copyText(copy)))),
    );
    await wireFilesChoice();
    wireExport();
    wireCheck();
    const own = await chrome.tabs.getCurrent();
    if (own?.id) await chrome.tabs.update(own.id, { autoDiscardable: false });
    wireRun(await Journal.load());
    chrome.storage.session.onChanged.addListener(takeToolbarClick);
    await takeToolbarClick();
    await new Promise(() => {});
  })
  .catch((error) => {
    const problem = error.name === "TimeoutError" ? new Problem("already_open") : asProblem(error);
    setText(byId("problem"), problem.message);
    byId("problem").dataset.code = problem.code;
    byId("problem").hidden = false;
  });
