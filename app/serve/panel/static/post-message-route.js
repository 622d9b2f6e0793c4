/** Passes a content script's `window.postMessage` traffic to the receiver, and the answers back. */

import { CHANNEL, chunkFrame } from "./wire.js";

const SENDER_KINDS = ["offer", "chunk", "resume", "cancel"];
// A sender that ignores the window cannot be slowed down from here, so it is stopped before it fills the memory.
const MAX_UNSENT_BYTES = 16 * 1024 * 1024;
const MESSAGE_TOO_BIG = 1009;

/** @type {{socket: WebSocket, waiting: (string | Uint8Array<ArrayBuffer>)[], offers: Set<string>} | null} */
let line = null;

/** @param {object} message */
function post(message) {
  window.postMessage(message, location.origin);
}

function connect() {
  const socket = new WebSocket(new URL("transfer", location.href).href.replace(/^http/, "ws"));
  /** @type {NonNullable<typeof line>} */
  const opened = { socket, waiting: [], offers: new Set() };
  socket.addEventListener("open", () => opened.waiting.splice(0).forEach((frame) => socket.send(frame)));
  socket.addEventListener("message", (event) => {
    const message = JSON.parse(event.data);
    if (["rejected", "failed", "imported"].includes(message.kind)) opened.offers.delete(message.offerId);
    post(message);
  });
  socket.addEventListener("close", ({ code, reason }) => {
    const lost = "The panel lost its connection to the receiver. Resume to continue.";
    hangUp(opened, code === MESSAGE_TOO_BIG ? "A message was larger than the receiver's limit." : reason || lost);
  });
  return opened;
}

/**
 * The sender has no connection of its own that could close, so it gets a `failed` reply instead.
 * @param {NonNullable<typeof line>} closed
 * @param {string} reason
 */
function hangUp(closed, reason) {
  if (line === closed) line = null;
  closed.socket.close();
  const failure = { channel: CHANNEL, version: 1, kind: "failed", code: "disconnected", resumable: true };
  for (const offerId of closed.offers) post({ ...failure, offerId, reason });
  closed.offers.clear();
}

window.addEventListener("message", ({ source, origin, data }) => {
  if (source !== window || origin !== location.origin || data?.channel !== CHANNEL) return;
  if (data.version !== 1 || !SENDER_KINDS.includes(data.kind) || typeof data.offerId !== "string") return;
  const { bytes, ...fields } = data;
  if (data.kind === "chunk" && !(bytes instanceof ArrayBuffer)) return;
  const frame = data.kind === "chunk" ? chunkFrame(fields, new Uint8Array(bytes)) : JSON.stringify(fields);

  line ??= connect();
  if (data.kind === "cancel") line.offers.delete(data.offerId);
  else if (data.kind !== "chunk") line.offers.add(data.offerId);
  if (line.socket.readyState === WebSocket.CONNECTING) line.waiting.push(frame);
  else line.socket.send(frame);
  const unsent = line.waiting.reduce((sum, held) => sum + held.length, line.socket.bufferedAmount);
  if (unsent > MAX_UNSENT_BYTES) hangUp(line, "The sender did not wait for acknowledgements. Resume to continue.");
});
