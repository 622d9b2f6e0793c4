/** Fetches one file of a chat or a project: first its signed link, then its bytes. */

import { isForbidden, isProblem, isServerFault } from "../problem.js";
import { objectIn } from "./shapes.js";
import { SITE } from "./tab.js";

/** @import { Backend } from "./backend.js" */
/** @import { SandboxFile } from "./file-references.js" */
/** @typedef {"gone" | "too-large" | "failed" | "not-allowed"} WhyMissing */
/** @typedef {{bytes: Uint8Array, name: string} | {bytes: null, why: WhyMissing}} Fetched */
/** @typedef {{chatId?: string, projectId?: string | null, sandbox?: SandboxFile}} Owner */

export const FILE_HOSTS = "https://*.oaiusercontent.com/*";
// The id becomes a file name in the bundle.
const PLAIN_ID = /^file[-_][A-Za-z0-9]+$/;
const LARGEST_FILE = 1024 ** 3;
const LONGEST_DOWNLOAD_MS = 10 * 60_000;

/**
 * @param {Backend} backend
 * @param {string} fileId
 * @param {Owner} owner
 * @param {AbortSignal} signal
 * @returns {Promise<Fetched>}
 */
export async function fetchFile(backend, fileId, owner, signal) {
  if (!PLAIN_ID.test(fileId)) return missing("gone");
  try {
    for (const route of routesTo(fileId, owner)) {
      const { status, text } = await backend.get(route, "files");
      // A failure can have status 200 too.
      const link = status === 200 ? objectIn(text, "a file's link") : {};
      if (typeof link.download_url !== "string" || !URL.canParse(link.download_url, SITE)) continue;
      if (Number(link.file_size_bytes) > LARGEST_FILE) return missing("too-large");
      const url = new URL(link.download_url, SITE);
      const isOnSite = url.origin === new URL(SITE).origin;
      if (!isOnSite && !(await chrome.permissions.contains({ origins: [FILE_HOSTS] }))) return missing("not-allowed");
      const bytes = await (isOnSite ? backend.bytes(url.href) : download(backend, url, signal));
      return bytes ? { bytes, name: String(link.file_name ?? "") } : missing("failed");
    }
    return missing("gone");
  } catch (error) {
    if (isForbidden(error) || isProblem(error, "format_changed") || isServerFault(error)) return missing("failed");
    throw error;
  }
}

/** @param {WhyMissing} why */
export function isWorthAnotherTry(why) {
  return why === "failed" || why === "not-allowed";
}

/**
 * The routes that may give the file's link, in the order in which to try them.
 * @param {string} fileId
 * @param {Owner} owner
 */
function routesTo(fileId, { chatId = "", projectId, sandbox }) {
  const chat = encodeURIComponent(chatId);
  if (sandbox) {
    const query = new URLSearchParams({ message_id: sandbox.messageId, sandbox_path: sandbox.path });
    return [`/backend-api/conversation/${chat}/interpreter/download?${query}`];
  }
  const route = `/backend-api/files/download/${fileId}?inline=false`;
  const inProject = projectId ? [`${route}&gizmo_id=${encodeURIComponent(projectId)}`] : [];
  // A project's own files need its id, but that parameter is reported to break ids of the newer kind, "file_".
  if (!chat) return [...inProject, route];
  return [`${route}&conversation_id=${chat}`, ...(fileId.startsWith("file-") ? inProject : [])];
}

/**
 * This runs in the extension's page, which has no token, and it sends no cookie.
 * @param {Backend} backend
 * @param {URL} url
 * @param {AbortSignal} signal
 */
async function download(backend, url, signal) {
  if (url.protocol !== "https:" || !url.hostname.endsWith(".oaiusercontent.com")) return null;
  try {
    const response = await fetch(url, {
      credentials: "omit",
      signal: AbortSignal.any([signal, AbortSignal.timeout(LONGEST_DOWNLOAD_MS)]),
    });
    const { status, headers } = response;
    if (status === 429) await backend.slowDown("files", { status, retryAfter: headers.get("retry-after") ?? "" });
    return response.ok ? new Uint8Array(await response.arrayBuffer()) : null;
  } catch {
    signal.throwIfAborted();
    return null;
  }
}

/**
 * @param {WhyMissing} why
 * @returns {Fetched}
 */
function missing(why) {
  return { bytes: null, why };
}
