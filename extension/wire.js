/** The transfer protocol's framing. The panel uses this file too. */

export const CHANNEL = "quixi-extension-import";
export const PROTOCOL_VERSION = 1;

/**
 * A binary frame: the header's length as four big-endian bytes, the header as JSON, then the bytes.
 * @param {object} header
 * @param {Uint8Array} bytes
 * @param {ArrayBuffer} [spare] A buffer to reuse if it is large enough, which is faster than allocating one.
 * @returns {Uint8Array<ArrayBuffer>}
 */
export function chunkFrame(header, bytes, spare = new ArrayBuffer(0)) {
  const json = new TextEncoder().encode(JSON.stringify(header));
  const length = 4 + json.length + bytes.length;
  const frame = length <= spare.byteLength ? new Uint8Array(spare, 0, length) : new Uint8Array(length);
  new DataView(frame.buffer).setUint32(0, json.length);
  frame.set(json, 4);
  frame.set(bytes, 4 + json.length);
  return frame;
}
