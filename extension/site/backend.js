/** Requests to ChatGPT's backend for one pinned account, with every kind of refusal told apart. */

import { Problem } from "../problem.js";
import { Pacer } from "./pacer.js";
import { changed, objectIn } from "./shapes.js";

/** @import { Answer, Job } from "./in-tab.js" */
/** @import { SiteTab } from "./tab.js" */
/** @import { Clock } from "../store/worker-client.js" */
/** @typedef {{userId: string, workspaceId: string, name: string}} Account */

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
   * @param {(until: number, siteSaidSo: boolean) => Promise<void> | void} onRefusal
   */
  constructor(tab, clock, signal, onRefusal) {
    this.#tab = tab;
    this.#clock = clock;
    this.#signal = signal;
    this.#onRefusal = onRefusal;
    // The site limits chats apart from lists and files.
    this.chatPacer = new Pacer(clock);
    this.otherPacer = new Pacer(clock);
  }

  /**
   * Finds who is signed in and which workspace is selected, and holds all later requests to that.
   * @returns {Promise<Account>}
   */
  async signIn() {
    this.#pinned = undefined;
    const { userId, accountId, email, cookie } = await this.#session();
    this.#pinned = { userId, cookie, accountId: "" };
    const selected = decodeURIComponent(cookie);
    if (!selected || selected === "personal") return { userId, workspaceId: accountId || "personal", name: email };

    const { accounts } = await this.json("/backend-api/accounts/check/v4-2023-04-27", "the list of workspaces");
    const entries = Object.entries(accounts ?? {});
    const account = entries.find(([key, entry]) => key === selected || entry?.account?.account_id === selected)?.[1]
      .account;
    if (typeof account?.account_id !== "string") throw changed("the selected workspace is not among the account's");
    this.#pinned.accountId = account.account_id;
    const name = account.structure === "personal" ? email : `${email}, workspace ${account.name ?? account.account_id}`;
    return { userId, workspaceId: account.account_id, name };
  }

  /** Reads the session again, and gives whether that brought a new token. */
  async renew() {
    return (await this.#session()).renewed;
  }

  /**
   * @param {string} path
   * @param {string} what
   */
  async json(path, what) {
    const answer = await this.get(path, this.otherPacer);
    if (answer.status !== 200) throw changed(`${what} gave status ${answer.status}`);
    return objectIn(answer.text, what);
  }

  /**
   * Gives any answer that is about the thing asked for, such as 200 or 404, and throws for all others.
   * @param {string} path
   * @param {Pacer} pacer
   * @returns {Promise<Answer>}
   */
  get(path, pacer) {
    return this.#request({ kind: "get", path }, pacer);
  }

  /**
   * @param {string} path
   * @returns {Promise<Uint8Array | null>}
   */
  async bytes(path) {
    const { status, size = 0 } = await this.#request({ kind: "bytes", path }, this.otherPacer);
    if (status !== 200) return null;
    const bytes = new Uint8Array(size);
    for (let offset = 0; offset < size;) {
      const binary = atob((await this.#tab.run({ kind: "slice", offset }, this.#signal)).text ?? "");
      if (!binary) throw new Problem("unavailable", "The tab changed while a file was being read.", 0);
      for (let i = 0; i < binary.length; i++) bytes[offset++] = binary.charCodeAt(i);
    }
    return bytes;
  }

  async #session() {
    const { session, status } = await this.#request({ kind: "session" }, this.otherPacer);
    if (!session?.userId) throw changed(session ? "the session names no user" : `the session gave status ${status}`);
    return session;
  }

  /**
   * @param {Pick<Job, "kind" | "path">} task
   * @param {Pacer} pacer
   * @returns {Promise<Answer>}
   */
  async #request(task, pacer) {
    const retryWaits = [...RETRY_WAITS_MS];
    let mayRenew = task.kind !== "session";
    for (;;) {
      await pacer.turn(this.#signal);
      const answer = await this.#tab.run({ ...task, pinned: this.#pinned }, this.#signal);
      const { outcome, status } = answer;
      if (outcome === "switched") throw new Problem("workspace_changed");
      if (outcome === "signed-out") throw new Problem("session_expired");
      // A file's link is signed and short-lived, so its refusal says nothing about the session.
      if (task.kind === "bytes" && (status === 401 || status === 403)) return answer;
      // A challenge is a page where data was asked for. It does not mean that the session has expired.
      if (status === 403 && answer.isPage) throw new Problem("bot_check", "", status);
      if (status === 401 || status === 403) {
        if (!mayRenew) throw new Problem("session_expired", "", status);
        mayRenew = false;
        await this.renew();
      } else if (status === 429) {
        const siteSaidSo = pacer.refused(answer.retryAfter);
        await this.#onRefusal(pacer.nextAt, siteSaidSo);
        if (pacer.refusalsInARow >= MOST_REFUSALS_IN_A_ROW) throw new Problem("unavailable", "(Status 429.)", status);
      } else if (status === 0 || status >= 500) {
        const wait = retryWaits.shift();
        if (wait === undefined && status === 0 && task.kind !== "session") {
          // If the session can still be read, the fault lies with this one thing, and must not stop the rest.
          await this.renew();
          throw new Problem("unavailable", "(Its answer broke off.)", BAD_GATEWAY);
        }
        if (wait === undefined)
          throw new Problem("unavailable", status ? `(Status ${status}.)` : "Check your connection.", status);
        if (answer.retryAfter) pacer.refused(answer.retryAfter);
        await this.#clock.sleep(wait, this.#signal);
      } else {
        pacer.granted();
        return answer;
      }
    }
  }
}
