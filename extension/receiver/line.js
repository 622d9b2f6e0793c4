/** A WebSocket to the receiver, read as a queue of messages. */

import { Problem } from "../problem.js";
import { CHANNEL, chunkFrame, PROTOCOL_VERSION } from "../wire.js";

/** @typedef {Record<string, any> & {kind: string, offerId: string}} Reply */

export class Line {
  #socket;
  /** @type {Reply[]} */
  #received = [];
  #closed = false;
  /** The socket copies what it sends, so the next frame can reuse this buffer. */
  #lastFrame = new Uint8Array();
  #wake = () => {};

  /** @param {string} address Host and port. */
  constructor(address) {
    this.#socket = new WebSocket(`ws://${address}/v1/transfer`);
    this.#socket.addEventListener("open", () => this.#wake());
    this.#socket.addEventListener("close", () => this.close());
    this.#socket.addEventListener("message", ({ data }) => {
      try {
        const message = JSON.parse(data);
        if (message.channel === CHANNEL && message.version === PROTOCOL_VERSION) this.#received.push(message);
      } catch {
        // Invalid messages are ignored.
      }
      this.#wake();
    });
  }

  async opened() {
    while (this.#closed || this.#socket.readyState !== WebSocket.OPEN) await this.#change();
  }

  /**
   * @param {string} kind
   * @param {string} offerId
   * @param {object} fields
   * @param {Uint8Array} [bytes] For a chunk.
   */
  send(kind, offerId, fields, bytes) {
    const message = { channel: CHANNEL, version: PROTOCOL_VERSION, kind, offerId, ...fields };
    if (this.#socket.readyState !== WebSocket.OPEN) return;
    if (bytes) this.#lastFrame = chunkFrame(message, bytes, this.#lastFrame.buffer);
    this.#socket.send(bytes ? this.#lastFrame : JSON.stringify(message));
  }

  /**
   * The next message about this offer. Rejects once the line is closed and all its messages have been read.
   * @param {string} offerId
   */
  async next(offerId) {
    for (;;) {
      const message = this.#received.shift();
      if (!message) await this.#change();
      else if (message.offerId === offerId) return message;
    }
  }

  /**
   * Sends a message, and returns the answer.
   * @param {string} kind
   * @param {object} fields
   * @param {string} [id]
   */
  ask(kind, fields, id = crypto.randomUUID()) {
    this.send(kind, id, fields);
    return this.next(id);
  }

  close() {
    this.#closed = true;
    this.#socket.close();
    this.#wake();
  }

  async #change() {
    if (this.#closed) throw new Problem("receiver_busy");
    await new Promise((resolve) => (this.#wake = () => resolve(undefined)));
  }
}
