/** Runs jobs in a ChatGPT tab, which may navigate, freeze, be discarded or be closed. */

import { Problem } from "../problem.js";
import { inTab } from "./in-tab.js";

/** @import { Answer, Job } from "./in-tab.js" */
/** @import { Clock } from "../store/worker-client.js" */

export const SITE = "https://chatgpt.com/";
const LOOK_AGAIN_MS = 3000;
const PING_MS = 8000;
const LOAD_MS = 30_000;
// Deep pages of the list have been seen to take over 20 s, or never to finish.
const LONGEST_JOB_MS = 90_000;
const LONGEST_DOWNLOAD_MS = 10 * 60_000;
const MOST_RESTARTS = 5;
const GATEWAY_TIMEOUT = 504;

export class SiteTab {
  #clock;
  /** @type {number | undefined} */
  #current;
  /** @type {number | undefined} The tab that we opened and may close. The user's own tabs are never changed. */
  #own;
  /** @type {Set<number | undefined>} */
  #unresponsive = new Set();

  /** @param {Clock} clock */
  constructor(clock) {
    this.#clock = clock;
  }

  /**
   * @param {Omit<Job, "id" | "expires">} task
   * @param {AbortSignal} signal
   * @returns {Promise<Answer>}
   */
  async run(task, signal) {
    const id = crypto.randomUUID();
    for (let restarts = 0; restarts <= MOST_RESTARTS; restarts++) {
      signal.throwIfAborted();
      this.#current ??= await this.#choose(signal);
      const answer = await this.#follow(this.#current, { ...task, id, expires: this.#clock.now() + PING_MS }, signal);
      if (answer && answer.outcome !== "not-here") return answer;
      this.#current = undefined;
      await this.#clock.sleep(250 * restarts, signal);
    }
    throw new Problem("tab_unusable");
  }

  async release() {
    const own = this.#own;
    this.#own = this.#current = undefined;
    // If it has left the site, the user has taken it over.
    const tabs = await chrome.tabs.query({ url: `${SITE}*`, active: false });
    if (own !== undefined && tabs.some((tab) => tab.id === own)) await chrome.tabs.remove(own);
  }

  /**
   * A call into a tab that navigates or freezes never settles, so we ping the tab to tell a slow job from a lost one.
   * @param {number} tabId
   * @param {Job} job
   * @param {AbortSignal} signal
   * @returns {Promise<Answer | null>}
   */
  async #follow(tabId, job, signal) {
    const call = inject(tabId, job);
    const deadline = this.#clock.now() + (job.kind === "bytes" ? LONGEST_DOWNLOAD_MS : LONGEST_JOB_MS);
    while (this.#clock.now() < deadline) {
      const answer = await Promise.race([call, this.#clock.sleep(LOOK_AGAIN_MS)]);
      if (answer !== undefined) return answer;
      const ping = await Promise.race([inject(tabId, { ...job, kind: "ping" }), this.#clock.sleep(PING_MS, signal)]);
      if (ping === undefined) this.#unresponsive.add(tabId);
      if (ping?.outcome !== "answered") return Promise.race([call, null]);
    }
    return { outcome: "answered", status: GATEWAY_TIMEOUT };
  }

  /** @param {AbortSignal} signal */
  async #choose(signal) {
    const tabs = await chrome.tabs.query({ url: `${SITE}*`, discarded: false });
    let id = tabs.find((tab) => !tab.frozen && !this.#unresponsive.has(tab.id))?.id;
    if (id === undefined) {
      await this.release();
      id = this.#own = /** @type {number} */ ((await chrome.tabs.create({ url: SITE, active: false })).id);
      await chrome.tabs.update(id, { autoDiscardable: false });
    }
    const deadline = this.#clock.now() + LOAD_MS;
    while (this.#clock.now() < deadline && (await chrome.tabs.get(id).catch(() => null))?.status === "loading") {
      await this.#clock.sleep(100, signal);
    }
    return id;
  }
}

/**
 * @param {number} tabId
 * @param {Job} job
 * @returns {Promise<Answer | null>} Null if the tab or its page has gone.
 */
async function inject(tabId, job) {
  try {
    const [frame] = await chrome.scripting.executeScript({
      target: { tabId },
      func: inTab,
      args: [job],
      injectImmediately: true,
    });
    return frame?.result ?? null;
  } catch {
    if (await chrome.permissions.contains({ origins: [`${SITE}*`] })) return null;
    throw new Problem("permission_denied");
  }
}
