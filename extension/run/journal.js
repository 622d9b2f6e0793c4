/**
 * A run on disk, in OPFS: a journal with one event to a line, a spool for the open batch, and the sealed bundles.
 * Bytes are flushed before the line that mentions them, so a kill at any moment costs at most the current step.
 */

import { newOffer } from "../receiver/courier.js";
import { inWorker } from "../store/worker-client.js";
import { RunState } from "./state.js";

/** @import { Piece } from "../store/bundle-layout.js" */
/** @import { RunEvent } from "./state.js" */

const JOURNAL = "journal-v1.jsonl";
const spoolName = (/** @type {number} */ number) => `spool-${number}`;
const bundleName = (/** @type {number} */ number) => `bundle-${number}`;

export class Journal {
  state = new RunState();
  #length = 0;
  /** @type {Promise<unknown>} */
  #lastWrite = Promise.resolve();

  /** The run that an earlier page left, or an empty one. */
  static async load() {
    const journal = new Journal();
    const bytes = new Uint8Array(await (await inWorker("file", JOURNAL)).arrayBuffer());
    // An incomplete last line was cut off by a kill. The next write replaces it.
    journal.#length = bytes.lastIndexOf(0x0a) + 1;
    const lines = new TextDecoder().decode(bytes.subarray(0, journal.#length)).split("\n").slice(0, -1);
    for (const line of lines) journal.state.apply(JSON.parse(line));
    await journal.tidy();
    return journal;
  }

  /** @param {RunEvent} event */
  record(event) {
    return this.#inTurn(() => this.#append(event));
  }

  /**
   * Adds to the open batch. The piece counts only once an event with it is recorded.
   * @param {string} member
   * @param {string | Uint8Array} content
   * @returns {Promise<Piece>}
   */
  async spool(member, content) {
    const { number, pieces } = this.state.open;
    const last = pieces.at(-1);
    const offset = last ? last.offset + last.length : 0;
    return { member, offset, length: (await inWorker("writeFrom", spoolName(number), offset, content)) - offset };
  }

  /** Turns the open batch into a bundle that waits for its delivery. */
  async seal() {
    await this.#inTurn(async () => {
      const { account, open } = this.state;
      const file = await inWorker("seal", spoolName(open.number), open.pieces, bundleName(open.number));
      const name = `chatgpt-batch-${open.number}.${file.mediaType.split("/")[1]}`;
      const offer = newOffer({ name, ...file }, "page_extraction", {
        provider: "openai",
        sourceFormatVersion: "chatgpt-web-v1",
        sourceUrl: "https://chatgpt.com/",
        discovered: { conversations: open.records, attachments: open.files, unavailableAttachments: open.missingFiles },
        extraction: account && this.state.extractionOf(account),
      });
      await this.#append({ type: "sealed", offer });
    });
    await this.tidy();
  }

  /** @param {number} number */
  bundle(number) {
    return inWorker("file", bundleName(number));
  }

  /** Deletes all that is imported or superseded. A finished run with nothing to retry leaves nothing behind. */
  tidy() {
    return this.#inTurn(() => {
      const { finished, failed, gaps, open, sealed } = this.state;
      const needed = [JOURNAL, spoolName(open.number), ...sealed.map(({ number }) => bundleName(number))];
      return inWorker("keepOnly", finished && !failed.size && !gaps.length ? [] : needed);
    });
  }

  discard() {
    return this.#inTurn(async () => {
      await inWorker("keepOnly", []);
      this.state = new RunState();
      this.#length = 0;
    });
  }

  /** @param {RunEvent} event */
  async #append(event) {
    this.#length = await inWorker("writeFrom", JOURNAL, this.#length, `${JSON.stringify(event)}\n`);
    this.state.apply(event);
  }

  /**
   * Reading and delivering both write, and each write must see the result of the previous one.
   * @param {() => Promise<void>} write
   */
  #inTurn(write) {
    const done = this.#lastWrite.then(write);
    this.#lastWrite = done.catch(() => {});
    return done;
  }
}
