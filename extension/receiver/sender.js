/** Sends one bundle over one connection. It is driven by acks alone, since a hidden page's timers are slowed. */

import { Problem } from "../problem.js";

/** @import { Line, Reply } from "./line.js" */
/**
 * @typedef {{offerId: string, bundle: Record<string, any>}} Offer
 * @typedef {{phase: "waiting" | "sending" | "importing", sent: number, total: number, paired?: boolean}} SendProgress
 */

const CHUNK_BYTES = 262_144;
const IN_FLIGHT = 4;
// Reading a file in slices this large is four times faster than a chunk at a time.
const READ_BYTES = 4 * 1024 * 1024;

/**
 * Resolves with the receiver's last word: `imported`, `rejected` or `failed`. Rejects if the line is lost.
 * @param {Pick<Line, "send" | "next">} line
 * @param {Offer & {resume: boolean}} offer
 * @param {{pairingCode?: string}} credentials
 * @param {Blob} file
 * @param {(progress: SendProgress) => void} onProgress
 * @returns {Promise<Reply>}
 */
export async function send(line, { offerId, bundle, resume }, credentials, file, onProgress) {
  const total = file.size;
  const read = sliceReader(file);
  let [chunkBytes, room, offset, sequence] = [CHUNK_BYTES, 0, 0, 0];
  line.send(resume ? "resume" : "offer", offerId, resume ? credentials : { ...credentials, bundle });
  if (!resume) onProgress({ phase: "waiting", sent: 0, total });
  for (;;) {
    const reply = await line.next(offerId);
    if (["imported", "rejected", "failed"].includes(reply.kind)) return reply;
    if (reply.kind === "accepted") {
      chunkBytes = Math.min(CHUNK_BYTES, reply.maxChunkBytes);
      room = Math.min(IN_FLIGHT, reply.maxInFlight);
      offset = reply.committedOffset;
      onProgress({ phase: "sending", sent: offset, total, paired: reply.paired });
    } else if (reply.kind === "ack") {
      room++;
      onProgress({ phase: "sending", sent: reply.committedOffset, total });
    } else if (reply.kind === "staged") {
      onProgress({ phase: "importing", sent: total, total });
    }
    for (; room > 0 && offset < total; room--) {
      const bytes = await read(offset, Math.min(chunkBytes, total - offset));
      line.send("chunk", offerId, { sequence: sequence++, offset, final: offset + bytes.length === total }, bytes);
      offset += bytes.length;
    }
  }
}

/** @param {Blob} file */
function sliceReader(file) {
  let [start, held] = [0, new Uint8Array()];
  return async (/** @type {number} */ offset, /** @type {number} */ length) => {
    if (offset < start || offset + length > start + held.length) {
      const slice = await file
        .slice(offset, offset + READ_BYTES)
        .arrayBuffer()
        .catch(() => new ArrayBuffer(0));
      if (slice.byteLength < length) throw new Problem("file_changed");
      [start, held] = [offset, new Uint8Array(slice)];
    }
    return held.subarray(offset - start, offset - start + length);
  };
}
