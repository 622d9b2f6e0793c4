/** Sends one bundle over one connection. It is driven by acks alone, since a hidden page's timers are slowed. */

import { Problem } from "../problem.js";

/** @import { Line, Reply } from "./line.js" */
/**
 * @typedef {{offerId: string, bundle: Record<string, any>}} Offer
 * @typedef {{phase: "waiting" | "sending" | "importing", sent: number, total: number, accepted?: Reply}} SendProgress
 */

const CHUNK_BYTES = 262_144;
const IN_FLIGHT = 4;
// A read costs about the same whatever its size, so reads are larger than chunks.
const READ_BYTES = 8 * CHUNK_BYTES;

/**
 * Resolves with the receiver's final reply: `imported`, `rejected` or `failed`. Rejects if the line is lost.
 * @param {Pick<Line, "send" | "next">} line
 * @param {Offer & {resume: boolean}} offer
 * @param {{pairingCode?: string}} credentials
 * @param {Blob} file
 * @param {(progress: SendProgress) => void} onProgress
 * @returns {Promise<Reply>}
 */
export async function send(line, { offerId, bundle, resume }, credentials, file, onProgress) {
  const total = file.size;
  const reader = new ChunkReader(file);
  let [chunkBytes, room, offset, sequence] = [CHUNK_BYTES, 0, 0, 0];
  line.send(resume ? "resume" : "offer", offerId, resume ? credentials : { ...credentials, bundle });
  if (!resume) onProgress({ phase: "waiting", sent: 0, total });
  try {
    for (;;) {
      const reply = await line.next(offerId);
      if (["imported", "rejected", "failed"].includes(reply.kind)) return reply;
      if (reply.kind === "accepted") {
        chunkBytes = Math.min(CHUNK_BYTES, reply.maxChunkBytes);
        room = Math.min(IN_FLIGHT, reply.maxInFlight);
        offset = reply.committedOffset;
        reader.startAt(offset);
        onProgress({ phase: "sending", sent: offset, total, accepted: reply });
      } else if (reply.kind === "ack") {
        room++;
        onProgress({ phase: "sending", sent: reply.committedOffset, total });
      } else if (reply.kind === "staged") {
        onProgress({ phase: "importing", sent: total, total });
      }
      for (; room > 0 && offset < total; room--) {
        const bytes = await reader.read(Math.min(chunkBytes, total - offset));
        line.send("chunk", offerId, { sequence: sequence++, offset, final: offset + bytes.length === total }, bytes);
        offset += bytes.length;
      }
    }
  } finally {
    reader.close();
  }
}

/**
 * Reads a file in order, into one buffer: a chunk is valid until the next is read. The browser reads ahead of a stream,
 * so sending does not have to wait for the disk.
 */
class ChunkReader {
  #file;
  /** @type {ReadableStreamBYOBReader | undefined} */
  #stream;
  /** What has been read but not yet returned. */
  #buffered = new Uint8Array();

  /** @param {Blob} file */
  constructor(file) {
    this.#file = file;
  }

  /** @param {number} offset */
  startAt(offset) {
    this.close();
    this.#buffered = new Uint8Array(new ArrayBuffer(READ_BYTES), 0, 0);
    this.#stream = this.#file.slice(offset).stream().getReader({ mode: "byob" });
  }

  /** An unfinished stream would keep the file open. */
  close() {
    this.#stream?.cancel().catch(() => {});
  }

  /** @param {number} length */
  async read(length) {
    if (this.#buffered.length < length) {
      let { buffer, length: filled } = this.#buffered;
      new Uint8Array(buffer).set(this.#buffered);
      while (filled < length) {
        const part = await this.#stream?.read(new Uint8Array(buffer, filled)).catch(() => null);
        if (!part || part.done) throw new Problem("file_changed");
        [buffer, filled] = [part.value.buffer, filled + part.value.length];
      }
      this.#buffered = new Uint8Array(buffer, 0, filled);
    }
    const chunk = this.#buffered.subarray(0, length);
    this.#buffered = this.#buffered.subarray(length);
    return chunk;
  }
}
