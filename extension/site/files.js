/** Fetches a chat's uploads and generated images. */

import { isForbidden, isProblem, isServerFault } from "../problem.js";
import { objectIn } from "./shapes.js";
import { SITE } from "./tab.js";

/** @import { Backend } from "./backend.js" */
/** @import { Listed } from "./shapes.js" */
/** @typedef {{bytes: Uint8Array, name: string} | {bytes: null, passing: boolean}} Fetched `passing`: it may work later. */

export const FILE_HOSTS = "https://*.oaiusercontent.com/*";
// The id becomes a member's name.
const PLAIN_ID = /^file[-_][A-Za-z0-9]+$/;
const LARGEST_FILE = 1024 ** 3;
const GONE = { bytes: null, passing: false };
const NOT_NOW = { bytes: null, passing: true };

/**
 * @param {Backend} backend
 * @param {string} fileId
 * @param {Listed} chat
 * @param {AbortSignal} signal
 * @returns {Promise<Fetched>}
 */
export async function fetchFile(backend, fileId, chat, signal) {
  if (!PLAIN_ID.test(fileId)) return GONE;
  try {
    let link = await findLink(backend, fileId, `conversation_id=${encodeURIComponent(chat.id)}`);
    // A project's own files need its id, and the same parameter breaks ids of the newer kind.
    if (!link && chat.gizmo_id && fileId.startsWith("file-")) {
      link = await findLink(backend, fileId, `gizmo_id=${encodeURIComponent(chat.gizmo_id)}`);
    }
    if (!link || link.size > LARGEST_FILE) return GONE;
    const bytes =
      link.url.origin === new URL(SITE).origin ? await backend.bytes(link.url.href) : await download(link.url, signal);
    return bytes ? { bytes, name: link.name } : NOT_NOW;
  } catch (error) {
    if (isForbidden(error) || isProblem(error, "format_changed") || isServerFault(error)) return NOT_NOW;
    throw error;
  }
}

/**
 * @param {Backend} backend
 * @param {string} fileId
 * @param {string} owner
 */
async function findLink(backend, fileId, owner) {
  const answer = await backend.get(`/backend-api/files/download/${fileId}?${owner}&inline=false`, backend.otherPacer);
  // A failure can come as a 200, too.
  const found = answer.status === 200 ? objectIn(answer.text, "a file's link") : {};
  if (typeof found.download_url !== "string" || !URL.canParse(found.download_url, SITE)) return null;
  return {
    url: new URL(found.download_url, SITE),
    name: String(found.file_name ?? ""),
    size: Number(found.file_size_bytes),
  };
}

/**
 * From this page, which has neither the token nor, with credentials left out, any cookie.
 * @param {URL} url
 * @param {AbortSignal} signal
 */
async function download(url, signal) {
  if (url.protocol !== "https:" || !url.hostname.endsWith(".oaiusercontent.com")) return null;
  try {
    const response = await fetch(url, {
      credentials: "omit",
      signal: AbortSignal.any([signal, AbortSignal.timeout(600_000)]),
    });
    return response.ok ? new Uint8Array(await response.arrayBuffer()) : null;
  } catch {
    signal.throwIfAborted();
    return null;
  }
}
