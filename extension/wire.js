/** The transfer protocol's framing. The panel uses this file too. */

export const CHANNEL = "quixi-extension-import";
export const PROTOCOL_VERSION = 1;

/**
 * A binary frame: the header's length as four big-endian bytes, the header as JSON, then the bytes.
 * @param {object} header
 * @param {Uint8Array} bytes
 * @returns {Uint8Array<ArrayBuffer>}
 */
export function chunkFrame(header, bytes) {
  const json = new TextEncoder().encode(JSON.stringify(header));
  const frame = new Uint8Array(4 + json.length + bytes.length);
  new DataView(frame.buffer).setUint32(0, json.length);
  frame.set(json, 4);
  frame.set(bytes, 4 + json.length);
  return frame;
}
