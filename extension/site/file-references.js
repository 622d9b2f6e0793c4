/** Finds the files that a chat or a project refers to. */

import { Sha256 } from "../store/sha256.js";
import { arrayOrEmpty } from "./shapes.js";

/** @typedef {{messageId: string, path: string}} SandboxFile A file that ChatGPT wrote with its code tool. */
/** @typedef {{fileIds: string[], sandboxFiles: Record<string, SandboxFile>}} ChatFiles `fileIds` has both kinds. */

const FILE_POINTER = /^(?:[a-z-]+:\/\/)?(.+)$/;
// A Markdown link. Its path may hold spaces and pairs of parentheses, as in "plan (1).csv".
const SANDBOX_LINK = /\]\(<?sandbox:(\/(?:[^()<>\n]|\([^()\n]*\)){1,500})>?\)/g;

/**
 * The uploads, generated images, plots, voice clips and sandbox files in these messages, each once.
 * @param {string} chatId
 * @param {any[]} messages
 * @returns {ChatFiles}
 */
export function filesIn(chatId, messages) {
  const pointers = messages.flatMap((message) => [
    ...partsOf(message).flatMap((part) => [part?.asset_pointer, part?.audio_asset_pointer?.asset_pointer]),
    ...arrayOrEmpty(message?.metadata?.attachments).map((attachment) => attachment?.id),
    ...arrayOrEmpty(message?.metadata?.aggregate_result?.messages).map((output) => output?.image_url),
  ]);
  const ids = pointers.flatMap((pointer) => (typeof pointer === "string" && FILE_POINTER.exec(pointer)?.[1]) || []);
  const sandboxFiles = Object.fromEntries(
    messages.flatMap(sandboxLinksIn).map((file) => [sandboxId(chatId, file), file]),
  );
  return { fileIds: [...new Set(ids), ...Object.keys(sandboxFiles)], sandboxFiles };
}

/**
 * @param {any} project An entry in the list of projects.
 * @returns {{id: string, fileIds: string[]}}
 */
export function filesOfProject({ gizmo }) {
  const ids = arrayOrEmpty(gizmo.files).map((file) => file?.file_id);
  return { id: gizmo.gizmo.id, fileIds: [...new Set(ids.filter((id) => typeof id === "string"))] };
}

/** @param {any} message */
function partsOf(message) {
  return arrayOrEmpty(message?.content?.parts);
}

/**
 * @param {any} message
 * @returns {SandboxFile[]}
 */
function sandboxLinksIn(message) {
  if (message?.author?.role !== "assistant" || typeof message.id !== "string") return [];
  const links = partsOf(message).flatMap((part) => (typeof part === "string" ? [...part.matchAll(SANDBOX_LINK)] : []));
  return links.map(([, path]) => ({ messageId: message.id, path: decodePath(path) }));
}

/** @param {string} path */
function decodePath(path) {
  try {
    return decodeURIComponent(path);
  } catch {
    // The path was not encoded, and has a percent sign of its own.
    return path;
  }
}

/**
 * The site gives a sandbox file no id, so we derive one that is the same in every run.
 * @param {string} chatId
 * @param {SandboxFile} file
 */
function sandboxId(chatId, { messageId, path }) {
  const digest = new Sha256().update(new TextEncoder().encode(JSON.stringify([chatId, messageId, path]))).digest();
  return `file-sandbox${digest.slice(0, 32)}`;
}
