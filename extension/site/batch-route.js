/**
 * Reads ten chats with one request. This route is outside the limit on single reads, but it is reported to leave chats
 * out, to fail on some, and to give others incompletely. So it returns only records that look complete, and the
 * caller reads the rest one at a time.
 */

import { isProblem, isServerFault } from "../problem.js";
import { RECORDS } from "../store/bundle-layout.js";
import { looksComplete } from "./completeness.js";
import { hasMapping, messagesIn, recordsIn } from "./shapes.js";

/** @import { Backend } from "./backend.js" */
/** @import { Chat } from "./chats.js" */
/** @import { Listed } from "./shapes.js" */
/**
 * The route is "verified" once one chat has come out the same by both routes, and "thin" if it did not.
 * It is "bare" if its records have no messages, and "missing" if the account does not have it.
 * @typedef {"unverified" | "verified" | "thin" | "bare" | "missing" | "failing"} RouteStatus
 */

export const CHATS_PER_REQUEST = 10;
const NO_SUCH_ROUTE = [404, 405, 410];

export class BatchRoute {
  /** @type {RouteStatus} */
  status = "unverified";
  #backend;
  /** The number of chats in a row that failed even in a batch of their own. */
  #failures = 0;

  /** @param {Pick<Backend, "batch" | "renew">} backend */
  constructor(backend) {
    this.#backend = backend;
  }

  get isUsable() {
    return this.status === "unverified" || this.status === "verified";
  }

  /**
   * @param {Listed[]} group At most CHATS_PER_REQUEST chats.
   * @returns {Promise<Map<Listed, Required<Chat>>>}
   */
  async read(group) {
    const found = await this.#readOrSplit(group.map(({ id }) => id));
    if (this.status === "unverified" && found.length && !found.some(({ record }) => hasMapping(record))) {
      this.status = "bare";
    }
    const chats = new Map();
    for (const listed of group) {
      // The records come in any order.
      const item = found.find(({ record }) => (record.id ?? record.conversation_id) === listed.id);
      if (item && looksComplete(item, listed)) {
        chats.set(listed, { ...item, member: RECORDS, messages: messagesIn(item.record) });
      }
    }
    return chats;
  }

  /**
   * One broken chat fails its whole batch, so a batch that fails is asked for again in halves.
   * @param {string[]} ids
   * @returns {Promise<ReturnType<typeof recordsIn>>}
   */
  async #readOrSplit(ids) {
    if (!this.isUsable) return [];
    const found = await this.#request(ids);
    if (found) {
      this.#failures = 0;
      return found;
    }
    if (ids.length === 1) {
      if (++this.#failures >= CHATS_PER_REQUEST) this.status = "failing";
      return [];
    }
    const half = Math.ceil(ids.length / 2);
    return [...(await this.#readOrSplit(ids.slice(0, half))), ...(await this.#readOrSplit(ids.slice(half)))];
  }

  /**
   * Returns null if this batch failed. It throws for what concerns the whole run, such as an expired session.
   * @param {string[]} ids
   */
  async #request(ids) {
    try {
      let answer = await this.#backend.batch(ids);
      // Without a valid token, the site's routes answer as if there were nothing to find.
      const foundNothing = answer.status === 404 || answer.text === "[]";
      if (foundNothing && (await this.#backend.renew())) answer = await this.#backend.batch(ids);
      if (NO_SUCH_ROUTE.includes(answer.status) && this.status === "unverified") this.status = "missing";
      return answer.status === 200 ? recordsIn(answer.text ?? "", "a batch") : null;
    } catch (error) {
      if (isServerFault(error) || isProblem(error, "format_changed")) return null;
      throw error;
    }
  }
}
