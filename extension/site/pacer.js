/**
 * Keeps requests within what the site allows. It reads like a token bucket there: about 200 chats at once, then about
 * one a minute. Pushing on gets the account locked out for hours, the user's own ChatGPT included.
 */

/** @import { Clock } from "../store/worker-client.js" */

const MINUTE = 60_000;
const KNOWN_BURST = 200;
// Slower than the refill, so that the bucket gains a little for the user's own use.
const MARGIN = 1.15;
const KNOWN_GAP = MINUTE * MARGIN;
const LONGEST_GAP = 5 * MINUTE;
const FIRST_BACK_OFF = 3 * MINUTE;
const LONGEST_BACK_OFF = 30 * MINUTE;

export class Pacer {
  /** No request goes out before this time. */
  nextAt = 0;
  refusalsInARow = 0;
  #clock;
  #gap = 0;
  #startedAt = 0;
  #busyMs = 0;
  #granted = 0;
  /** @type {{at: number, granted: number} | null} */
  #lastRefusal = null;

  /** @param {Clock} clock */
  constructor(clock) {
    this.#clock = clock;
  }

  /** Milliseconds from one request to the next; 0 until the site has shown its limit. */
  get gap() {
    return this.#gap;
  }

  /**
   * Goes on at the pace that an earlier pacer had found.
   * @param {number} gap
   * @param {number} lastRequestAt
   */
  takeOver(gap, lastRequestAt) {
    this.#gap = gap;
    this.nextAt = lastRequestAt + gap;
  }

  /** @param {AbortSignal} [signal] */
  async turn(signal) {
    await this.#clock.sleep(this.nextAt - this.#clock.now(), signal);
    this.#startedAt = this.#clock.now();
    // A bucket that may have run over, as while the computer slept, would seem to refill more slowly than it does.
    if (this.#startedAt - this.nextAt > KNOWN_BURST * (this.#gap || KNOWN_GAP)) this.#lastRefusal = null;
  }

  granted() {
    this.#granted++;
    this.#busyMs += this.#clock.now() - this.#startedAt;
    this.refusalsInARow = 0;
    this.nextAt = this.#oldestUnusedTurn(this.#startedAt) + this.#gap;
  }

  /**
   * @param {string} [retryAfter] The header: seconds, or a date.
   * @returns {boolean} Whether the site said how long to wait.
   */
  refused(retryAfter = "") {
    const now = this.#clock.now();
    const asked = /^\s*\d+(\.\d+)?\s*$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - now;
    const doubling = 2 ** this.refusalsInARow++;
    const since = this.#granted - (this.#lastRefusal?.granted ?? this.#granted);
    if (Number.isNaN(asked)) {
      this.#gap = Math.max(KNOWN_GAP, this.#gap * (since ? MARGIN : 1));
      this.nextAt = now + Math.min(LONGEST_BACK_OFF, FIRST_BACK_OFF * doubling);
    } else {
      // The bucket was empty at both refusals, so what was granted between them is what it gained.
      if (this.#lastRefusal && since) this.#gap = (MARGIN * (now - this.#lastRefusal.at)) / since;
      this.nextAt = now + Math.max(asked, Math.min(LONGEST_BACK_OFF, 250 * doubling));
    }
    this.#gap = Math.min(LONGEST_GAP, this.#gap);
    this.#lastRefusal = { at: now, granted: this.#granted };
    return !Number.isNaN(asked);
  }

  /**
   * Milliseconds for that many more requests. Until the site has shown its limit, the known one is assumed.
   * @param {number} requests
   */
  estimate(requests) {
    const each = this.#granted ? this.#busyMs / this.#granted : 1000;
    const now = this.#clock.now();
    const wait = Math.max(0, this.nextAt - now);
    if (this.#gap || this.#granted > 1.5 * KNOWN_BURST)
      return Math.max(wait + requests * each, this.#oldestUnusedTurn(now) - now + requests * this.#gap);
    const quick = this.#lastRefusal ? 0 : Math.min(requests, Math.max(0, KNOWN_BURST - this.#granted));
    return wait + quick * each + (requests - quick) * KNOWN_GAP;
  }

  /**
   * The bucket fills during a pause, so the turns that were left out are made up, as many as it holds.
   * @param {number} now
   */
  #oldestUnusedTurn(now) {
    return Math.max(this.nextAt, now - KNOWN_BURST * this.#gap);
  }
}
