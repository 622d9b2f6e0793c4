/** Delivers a bundle, and reconnects as often as needed. It stops only for an error that the user must fix. */

import { isProblem, Problem } from "../problem.js";
import { CANCEL_REASON, noteCancelled } from "./cancellations.js";
import { connect, visit } from "./connection.js";
import { noteStanding, standingIn } from "./known-receivers.js";
import { send } from "./sender.js";

/** @import { Connection, Settings } from "./connection.js" */
/** @import { Reply } from "./line.js" */
/** @import { Offer, SendProgress } from "./sender.js" */
/** @import { Clock } from "../store/worker-client.js" */
/** @typedef {SendProgress | {phase: "reconnecting", problem: Problem}} DeliveryProgress */

const RECONNECT_WAITS_MS = [250, 500, 1000, 2000, 5000];

/** The receiver has ended this offer, so another attempt needs a new offerId. */
export class OfferEnded extends Problem {}

/**
 * @param {{name: string, mediaType: string, byteLength: number, sha256: string}} file
 * @param {"official_export" | "page_extraction"} source
 * @param {object} fields The rest of the bundle.
 * @returns {Offer}
 */
export function newOffer(file, source, fields) {
  const extractor = { name: "moorage", version: chrome.runtime.getManifest().version, source };
  const common = {
    version: 1,
    bundleId: crypto.randomUUID(),
    method: "extension",
    capturedAt: Date.now(),
    checkpoint: null,
  };
  return { offerId: crypto.randomUUID(), bundle: { ...common, extractor, file, ...fields } };
}

export class Courier {
  #settings;
  #clock;
  /** @type {Map<string, string | null>} The key that each address has shown since the user last pressed a button. */
  #keys = new Map();

  /**
   * @param {() => Settings} settings
   * @param {Clock} clock
   */
  constructor(settings, clock) {
    this.#settings = settings;
    this.#clock = clock;
  }

  /** Connects at the user's request, and returns the key that later, unattended connections must meet again. */
  async meet() {
    this.#keys.clear();
    const connection = await this.connect();
    connection.line.close();
    await chrome.storage.local.set({ address: `http://${connection.address}` });
    return connection.provenKey;
  }

  /** Returns the receiver's key, or null if it cannot be reached. Nobody has asked for this, so that is no error. */
  async visit() {
    try {
      return await visit(this.#settings().address, this.#clock);
    } catch (error) {
      if (error instanceof Problem) return null;
      throw error;
    }
  }

  /**
   * Cancels an offer at the receiver, whether or not it is being delivered. It does not wait for the receiver.
   * @param {Offer} offer
   */
  async withdraw({ offerId }) {
    await noteCancelled(offerId);
    this.visit();
  }

  /** @param {string} [offerId] */
  async connect(offerId) {
    const settings = this.#settings();
    const connection = await connect(settings, this.#clock, this.#keys.get(settings.address), offerId);
    this.#keys.set(settings.address, connection.provenKey);
    return connection;
  }

  /**
   * Resolves once the import is `complete`. Aborting cancels the transfer at the receiver too.
   * @param {Offer} offer
   * @param {Blob} file
   * @param {AbortSignal} signal
   * @param {(progress: DeliveryProgress) => void} onProgress
   * @returns {Promise<{imported: Reply, receiverId: string}>}
   */
  async deliver(offer, file, signal, onProgress) {
    let [resume, failures] = [false, 0];
    for (;;) {
      try {
        const connection = await this.connect(offer.offerId);
        const last = await sendOver(connection, { ...offer, resume }, file, signal, (progress) => {
          [resume, failures] = [progress.phase !== "waiting", 0];
          onProgress(progress);
        });
        if (last.kind === "imported" && last.outcome === "complete")
          return { imported: last, receiverId: connection.receiverId };
        if (last.code !== "unknown-offer" || !resume) throw refusal(last);
        resume = false;
      } catch (error) {
        signal.throwIfAborted();
        if (!isProblem(error, "receiver_down", "receiver_busy")) throw error;
        onProgress({ phase: "reconnecting", problem: error });
        await this.#clock.sleep(RECONNECT_WAITS_MS[Math.min(failures++, RECONNECT_WAITS_MS.length - 1)], signal);
      }
    }
  }
}

/**
 * @param {Connection} connection
 * @param {Offer & {resume: boolean}} offer
 * @param {Blob} file
 * @param {AbortSignal} signal
 * @param {(progress: SendProgress) => void} onProgress
 */
async function sendOver({ line, address, provenKey, credentials }, offer, file, signal, onProgress) {
  const cancel = () => {
    line.send("cancel", offer.offerId, { ...credentials, reason: CANCEL_REASON });
    line.close();
  };
  signal.addEventListener("abort", cancel);
  try {
    if (signal.aborted) cancel();
    return await send(line, offer, credentials, file, (progress) => {
      if (progress.accepted?.paired && provenKey) noteStanding(address, provenKey, standingIn(progress.accepted));
      onProgress(progress);
    });
  } finally {
    signal.removeEventListener("abort", cancel);
    line.close();
  }
}

/** @param {Reply} last */
function refusal({ kind, code, reason, resumable }) {
  if (code === "wrong-code") return new Problem("wrong_code");
  const Kind = resumable ? Problem : OfferEnded;
  return new Kind(kind === "rejected" || code === "declined" ? "declined" : "not_imported", String(reason ?? ""));
}
