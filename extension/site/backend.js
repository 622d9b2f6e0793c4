/** Requests to ChatGPT's backend for one account. Each kind of refusal gets its own handling. */

import { isForbidden, isProblem, Problem } from "../problem.js";
import { LIMITS, Pacer } from "./pacer.js";
import { changed, objectIn } from "./shapes.js";

/** @import { Answer, Job } from "./in-tab.js" */
/** @import { SiteTab } from "./tab.js" */
/** @import { Clock } from "../store/worker-client.js" */
/**
 * @typedef {{id: string, name: string | null}} Workspace The personal workspace has no name.
 * @typedef {{userId: string, workspaceId: string, name: string, email?: string, workspaceName?: string | null}} Account
 *   Version 0.1 stored only the first three.
 */
/** @typedef {keyof typeof LIMITS} Pace */

const RETRY_WAITS_MS = [500, 2000];
const MOST_REFUSALS_IN_A_ROW = 8;
const BAD_GATEWAY = 502;

export class Backend {
  #tab;
  #clock;
  #signal;
  #onRefusal;
  /** @type {Job["pinned"]} */
  #pinned;

  /**
   * @param {SiteTab} tab
   * @param {Clock} clock
   * @param {AbortSignal} signal
   * @param {(until: number, status: number) => Promise<void> | void} onRefusal
   */
  constructor(tab, clock, signal, onRefusal) {
    this.#tab = tab;
    this.#clock = clock;
    this.#signal = signal;
    this.#onRefusal = onRefusal;
    const pacers = Object.entries(LIMITS).map(([pace, limit]) => [pace, new Pacer(clock, limit)]);
    /** @type {Record<Pace, Pacer>} The site limits each kind of request separately. */
    this.pacers = Object.fromEntries(pacers);
  }

  /**
   * Finds who is signed in and which workspace is selected, and ties all later requests to them.
   * @returns {Promise<Account>}
   */
  async signIn() {
    this.#pinned = undefined;
    const { userId, accountId, email, cookie } = await this.#session();
    this.#pinned = { userId, cookie, accountId: "" };
    const selected = decodeURIComponent(cookie);
    if (!selected || selected === "personal")
      return { userId, workspaceId: accountId || "personal", name: email, email, workspaceName: null };

    const entries = await this.#workspaceEntries();
    const account = entries.find(([key, entry]) => key === selected || entry?.account?.account_id === selected)?.[1]
      .account;
    if (typeof account?.account_id !== "string") throw changed("the selected workspace is not among the account's");
    this.#pinned.accountId = account.account_id;
    const workspaceName = nameOf(account);
    const name = workspaceName ? `${email}, workspace ${workspaceName}` : email;
    return { userId, workspaceId: account.account_id, name, email, workspaceName };
  }

  /**
   * All the user's active workspaces. Only the coverage report needs them, so null stands for a failure.
   * @returns {Promise<Workspace[] | null>}
   */
  async workspaces() {
    try {
      const accounts = (await this.#workspaceEntries()).map(([, entry]) => entry?.account);
      const active = accounts.filter((account) => typeof account?.account_id === "string" && !account.is_deactivated);
      // The default workspace is there twice.
      const names = new Map(active.map((account) => [account.account_id, nameOf(account)]));
      return Array.from(names, ([id, name]) => ({ id, name }));
    } catch (error) {
      if (isForbidden(error) || isProblem(error, "unavailable", "format_changed")) return null;
      throw error;
    }
  }

  /** Reads the session again, and returns whether it has a new token. */
  async renew() {
    return (await this.#session()).renewed;
  }

  /**
   * @param {string} path
   * @param {string} what
   */
  async json(path, what) {
    const answer = await this.get(path, "lists");
    if (answer.status !== 200) throw changed(`${what} gave status ${answer.status}`);
    return objectIn(answer.text, what);
  }

  /**
   * Returns any answer that is about the requested thing, such as 200 or 404, and throws for all others.
   * @param {string} path
   * @param {Pace} pace
   */
  get(path, pace) {
    return this.#request({ kind: "text", path }, pace);
  }

  /**
   * Like `get`, but it does not repeat the request after a server error, since the caller splits the batch instead.
   * @param {string[]} ids
   */
  batch(ids) {
    const body = JSON.stringify({ conversation_ids: ids });
    return this.#request({ kind: "text", path: "/backend-api/conversations/batch", body }, "batches", []);
  }

  /**
   * Makes the next request of this kind wait, because the site asked for that.
   * @param {Pace} pace
   * @param {Pick<Answer, "status" | "retryAfter">} refusal
   */
  async slowDown(pace, { status, retryAfter }) {
    const pacer = this.pacers[pace];
    pacer.refused(retryAfter);
    // Both routes to a chat wait, so that one is never used to get round a refusal on the other.
    if (pace === "reads" || pace === "batches") {
      for (const either of [this.pacers.reads, this.pacers.batches]) either.holdUntil(pacer.nextAt);
    }
    await this.#onRefusal(pacer.nextAt, status);
  }

  /**
   * @param {string} path
   * @returns {Promise<Uint8Array | null>}
   */
  async bytes(path) {
    const { status, size = 0 } = await this.#request({ kind: "bytes", path }, "files");
    if (status !== 200) return null;
    const bytes = new Uint8Array(size);
    for (let offset = 0; offset < size;) {
      const binary = atob((await this.#tab.run({ kind: "slice", offset }, this.#signal)).text ?? "");
      if (!binary) throw new Problem("unavailable", "The tab changed while a file was being read.", 0);
      for (let i = 0; i < binary.length; i++) bytes[offset++] = binary.charCodeAt(i);
    }
    return bytes;
  }

  async #workspaceEntries() {
    const { accounts } = await this.json("/backend-api/accounts/check/v4-2023-04-27", "the list of workspaces");
    return Object.entries(accounts ?? {});
  }

  async #session() {
    const { session, status } = await this.#request({ kind: "session" }, "session");
    if (!session?.userId) throw changed(session ? "the session names no user" : `the session gave status ${status}`);
    return session;
  }

  /**
   * @param {Pick<Job, "kind" | "path" | "body">} task
   * @param {Pace} pace
   * @param {number[]} retryWaits The milliseconds to wait before each repeat after a server error.
   * @returns {Promise<Answer>}
   */
  async #request(task, pace, retryWaits = [...RETRY_WAITS_MS]) {
    const pacer = this.pacers[pace];
    let mayRenew = task.kind !== "session";
    for (;;) {
      await pacer.turn(this.#signal);
      const answer = await this.#tab.run({ ...task, pinned: this.#pinned }, this.#signal);
      const { outcome, status } = answer;
      if (outcome === "switched") throw new Problem("workspace_changed");
      if (outcome === "signed-out") throw new Problem("session_expired");
      // A file's link is signed and short-lived, so its refusal says nothing about the session.
      if (task.kind === "bytes" && (status === 401 || status === 403)) return answer;
      // A bot check answers with a page instead of data. It does not mean that the session has expired.
      if (status === 403 && answer.isPage) throw new Problem("bot_check", "", status);
      if (status === 401 || status === 403) {
        if (!mayRenew) throw new Problem("session_expired", "", status);
        mayRenew = false;
        await this.renew();
      } else if (status === 429) {
        await this.slowDown(pace, answer);
        if (pacer.refusalsInARow >= MOST_REFUSALS_IN_A_ROW) throw new Problem("unavailable", "(Status 429.)", status);
      } else if (status === 0 || status >= 500) {
        if (answer.retryAfter) await this.slowDown(pace, answer);
        const wait = retryWaits.shift();
        if (wait === undefined && status === 0 && task.kind !== "session") {
          // If the session can still be read, only this request is broken, and it must not stop the run.
          await this.renew();
          throw new Problem("unavailable", "(Its answer broke off.)", BAD_GATEWAY);
        }
        if (wait === undefined)
          throw new Problem("unavailable", status ? `(Status ${status}.)` : "Check your connection.", status);
        await this.#clock.sleep(wait, this.#signal);
      } else {
        pacer.granted();
        return answer;
      }
    }
  }
}

/** @param {Record<string, any>} account */
function nameOf({ structure, name, account_id }) {
  return structure === "personal"
    ? null
    : String(name || account_id)
        .slice(0, 200)
        .toWellFormed();
}
