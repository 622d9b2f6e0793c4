/** One run: reading and delivering happen concurrently, and either can stop without the other. */

import { noteCopy } from "../last-copy.js";
import { asProblem, isProblem } from "../problem.js";
import { OfferEnded } from "../receiver/courier.js";
import { SiteTab } from "../site/tab.js";
import { advanceCheckpoint } from "./checkpoint.js";
import { Reader } from "./reader.js";

/** @import { Problem } from "../problem.js" */
/** @import { Courier, DeliveryProgress } from "../receiver/courier.js" */
/** @import { Clock } from "../store/worker-client.js" */
/** @import { Journal } from "./journal.js" */
/** @import { RunChoices } from "./state.js" */
/** @typedef {{stop: AbortController, done: Promise<void>}} Activity */

const TRY_AGAIN_MS = 5 * 60_000;

export class Run {
  /** @type {Reader | null} */
  reader = null;
  /** @type {Problem | null} */
  readProblem = null;
  /** @type {number | null} When reading will be retried. */
  tryingAgainAt = null;
  /** @type {DeliveryProgress | null} */
  delivery = null;
  /** @type {Problem | null} */
  deliveryProblem = null;
  /** @type {{kept: number, discarded: number} | null} The chats of the run that the user has just cancelled. */
  cancelled = null;
  #journal;
  #courier;
  #clock;
  #onChange;
  #tab;
  /** @type {Activity | null} */
  #reading = null;
  /** @type {Activity | null} */
  #delivering = null;
  #mayDeliver = false;

  /**
   * @param {Journal} journal
   * @param {Courier} courier
   * @param {Clock} clock
   * @param {() => void} onChange
   */
  constructor(journal, courier, clock, onChange) {
    this.#journal = journal;
    this.#courier = courier;
    this.#clock = clock;
    this.#onChange = onChange;
    this.#tab = new SiteTab(clock);
  }

  get state() {
    return this.#journal.state;
  }

  get isReading() {
    return this.#reading !== null;
  }

  get isDelivering() {
    return this.#delivering !== null;
  }

  /** @param {RunChoices} choices */
  async start(choices) {
    await this.cancel();
    this.cancelled = null;
    await this.resume(choices);
  }

  /** @param {RunChoices} choices They apply if the run has not got as far as signing in. */
  async resume(choices) {
    // Reading that is stopping, or waiting for a retry, has to end before it can start again.
    if (!this.reader) await this.pause();
    this.deliveryProblem = null;
    this.#mayDeliver = true;
    if (!this.#reading) {
      const stop = new AbortController();
      this.#reading = { stop, done: this.#read(choices, stop.signal).finally(() => this.#ended("reading")) };
    }
    this.#changed();
  }

  async retryFailed() {
    await this.#journal.record({ type: "retry" });
    await this.resume({ withFiles: this.state.withFiles });
  }

  /** What has been read so far is still delivered. */
  async pause() {
    this.#reading?.stop.abort();
    await this.#reading?.done;
  }

  /** Discards what was read but not yet imported. */
  async cancel() {
    this.#mayDeliver = false;
    this.#delivering?.stop.abort();
    await Promise.all([this.pause(), this.#delivering?.done]);
    const { sealed, imported, fetched } = this.state;
    // The offer may be from a page that was closed, or its delivery may have stopped.
    if (sealed.length) await this.#courier.withdraw(sealed[0].offer);
    await this.#journal.discard();
    this.cancelled = { kept: imported, discarded: fetched.size - imported };
    this.readProblem = this.deliveryProblem = null;
  }

  /**
   * @param {RunChoices} choices
   * @param {AbortSignal} signal
   */
  async #read(choices, signal) {
    // One reader serves all automatic retries, so that its back-off keeps doubling.
    const reader = new Reader(this.#journal, this.#tab, this.#clock, signal, () => this.#changed());
    do {
      this.readProblem = this.tryingAgainAt = null;
      this.reader = reader;
      try {
        try {
          if (!this.state.allRead) await reader.read(this.#courier, choices);
        } finally {
          this.reader = null;
          if (this.#mayDeliver && this.state.open.pieces.length && !this.state.filesDue) await this.#journal.seal();
          await this.#journal.tidy();
        }
      } catch (error) {
        if (!signal.aborted) this.readProblem = asProblem(error);
      }
      // A long run has to survive sleep and lost connections without the user's help.
      if (
        isProblem(
          this.readProblem,
          "unavailable",
          "tab_unusable",
          "receiver_down",
          "receiver_busy",
          "archive_unavailable",
        ) &&
        this.state.account
      ) {
        this.tryingAgainAt = this.#clock.now() + TRY_AGAIN_MS;
        this.#changed();
        await this.#clock.sleep(TRY_AGAIN_MS, signal).catch(() => (this.readProblem = this.tryingAgainAt = null));
      }
    } while (this.tryingAgainAt);
    await this.#tab.release();
  }

  /** @param {AbortSignal} signal */
  async #deliver(signal) {
    try {
      while (this.state.sealed.length) await this.#deliverOldest(signal);
    } catch (error) {
      if (!signal.aborted) this.deliveryProblem = asProblem(error);
      // Once an offer has been rejected, there is no point in reading more.
      if (isProblem(error, "declined")) this.#reading?.stop.abort();
    }
    this.delivery = null;
  }

  /** @param {AbortSignal} signal */
  async #deliverOldest(signal) {
    const { account, sealed } = this.state;
    const [{ number, offer, finished }] = sealed;
    const file = await this.#journal.bundle(number);
    const { imported, receiverId } = await this.#courier
      .deliver(offer, file, signal, (progress) => {
        this.delivery = progress;
        this.#onChange();
      })
      .catch(async (error) => {
        if (error instanceof OfferEnded)
          await this.#journal.record({ type: "offer-ended", offerId: crypto.randomUUID() });
        throw error;
      });
    const entries = finished.map(({ id, withFiles }) => [id, [this.state.versionOf(id), withFiles]]);
    if (account) await advanceCheckpoint(receiverId, account, Object.fromEntries(entries));
    await this.#journal.record({ type: "imported", unread: imported.counts?.failed ?? 0 });
    await this.#journal.tidy();
  }

  /** @param {"reading" | "delivering"} activity */
  #ended(activity) {
    if (activity === "reading") this.#reading = null;
    else this.#delivering = null;
    const { account, finished, listedAt, isComplete } = this.state;
    if (account && finished && this.#mayDeliver) noteCopy(account, listedAt, isComplete);
    this.#changed();
  }

  #changed() {
    if (this.#mayDeliver && this.state.sealed.length && !this.#delivering && !this.deliveryProblem) {
      const stop = new AbortController();
      this.#delivering = { stop, done: this.#deliver(stop.signal).finally(() => this.#ended("delivering")) };
    }
    this.#onChange();
  }
}
