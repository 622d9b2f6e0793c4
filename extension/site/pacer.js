/** Spaces out one kind of request: it waits after a refusal, slows down if refusals repeat, and speeds up again. */

/** @import { Clock } from "../store/worker-client.js" */
/**
 * @typedef {object} Limit
 * @property {number} backOffMs The first wait after a refusal that names no time.
 * @property {number} typicalMs How long a request is assumed to take until one has been timed.
 * @property {number} [burst] Where the site's limit is known, we allow ourselves this many requests at once,
 * @property {number} [refillMs] and then one in this time.
 */

const MINUTE = 60_000;
// We go this much slower than the site's refill, so that the user's own ChatGPT has requests to spare.
const MARGIN = 1.15;
const LONGEST_GAP = 5 * MINUTE;
const LONGEST_BACK_OFF = 30 * MINUTE;
const SUCCESSES_BEFORE_RECOVERY = 10;
const RECOVERY = 0.8;
const SHORTEST_GAP = 10;

/** @satisfies {Record<string, Limit>} */
export const LIMITS = {
  session: { backOffMs: MINUTE, typicalMs: 500 },
  lists: { backOffMs: MINUTE, typicalMs: 3000 },
  files: { backOffMs: MINUTE, typicalMs: 500 },
  batches: { backOffMs: 3 * MINUTE, typicalMs: 4500 },
  // The site allows about 200 chats at once, then one a minute. Beyond that, the user cannot open a chat either.
  reads: { backOffMs: 3 * MINUTE, typicalMs: 1000, burst: 150, refillMs: MINUTE * MARGIN },
};

export class Pacer {
  refusalsInARow = 0;
  /** The time at which our own allowance is back to a full burst. It is saved between runs. */
  fullAt = 0;
  #clock;
  #limit;
  #notBefore = 0;
  #gap = 0;
  #patience = SUCCESSES_BEFORE_RECOVERY;
  #startedAt = 0;
  #busyMs = 0;
  #granted = 0;
  /** @type {{at: number, granted: number} | null} */
  #lastRefusal = null;

  /**
   * @param {Clock} clock
   * @param {Limit} limit
   */
  constructor(clock, limit) {
    this.#clock = clock;
    this.#limit = { burst: 1, refillMs: 0, ...limit };
  }

  /** No request goes out before this time. */
  get nextAt() {
    const { burst, refillMs } = this.#limit;
    // The upper bound matters if the computer's clock was set back.
    return Math.max(this.#notBefore, Math.min(this.fullAt - (burst - 1) * refillMs, this.#clock.now() + refillMs));
  }

  /** @param {number} time */
  holdUntil(time) {
    this.#notBefore = Math.max(this.#notBefore, time);
  }

  /**
   * Notes that the site's limit was used up at that time.
   * @param {number} time
   */
  usedUpAt(time) {
    this.fullAt = time + this.#limit.burst * this.#limit.refillMs;
  }

  /** @param {AbortSignal} [signal] */
  async turn(signal) {
    const { nextAt } = this;
    await this.#clock.sleep(nextAt - this.#clock.now(), signal);
    this.#startedAt = this.#clock.now();
    const { burst, refillMs } = this.#limit;
    this.fullAt = Math.min(Math.max(this.fullAt, this.#startedAt) + refillMs, this.#startedAt + burst * refillMs);
    // A long idle time, such as the computer's sleep, would make the site's rate look lower than it is.
    if (this.#startedAt - nextAt > LONGEST_GAP) this.#lastRefusal = null;
  }

  granted() {
    this.#granted++;
    this.#busyMs += this.#clock.now() - this.#startedAt;
    this.refusalsInARow = 0;
    if (this.#granted - (this.#lastRefusal?.granted ?? 0) > this.#patience) {
      this.#gap = this.#gap > SHORTEST_GAP ? this.#gap * RECOVERY : 0;
    }
    this.holdUntil(this.#startedAt + this.#gap);
  }

  /** @param {string} [retryAfter] The header, which holds seconds or a date. */
  refused(retryAfter = "") {
    const now = this.#clock.now();
    const asked = /^\s*\d+(\.\d+)?\s*$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - now;
    const backOff = (Number.isNaN(asked) ? this.#limit.backOffMs : 250) * 2 ** this.refusalsInARow++;
    this.holdUntil(now + Math.max(asked || 0, Math.min(LONGEST_BACK_OFF, backOff)));

    const last = this.#lastRefusal;
    if (last && this.#granted > last.granted) {
      // The limit was used up at both refusals, so the requests between them show the site's rate.
      const between = this.#granted - last.granted;
      this.#gap = Math.min(LONGEST_GAP, (MARGIN * (now - last.at)) / between);
      // Speeding up led to this refusal, so the next attempt comes later.
      if (between > this.#patience) this.#patience *= 2;
    }
    // Unless the site shows that it refills much faster, this is the limit that we know.
    if (Number.isNaN(asked) || this.#gap > this.#limit.refillMs / 2) this.usedUpAt(now);
    this.#lastRefusal = { at: now, granted: this.#granted };
  }

  /**
   * The milliseconds that this many more requests will take at the current pace.
   * @param {number} requests
   */
  estimate(requests) {
    if (!requests) return 0;
    const { burst, refillMs, typicalMs } = this.#limit;
    const now = this.#clock.now();
    const each = Math.max(this.#gap, this.#granted ? this.#busyMs / this.#granted : typicalMs);
    const forAllowance = Math.max(0, this.fullAt - now) + (requests - burst) * refillMs;
    return Math.max(Math.max(0, this.nextAt - now) + requests * each, forAllowance);
  }
}
