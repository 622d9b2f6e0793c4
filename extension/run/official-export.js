/** Sends an export file that the user chose. It is read in place, and never copied. */

import { Problem } from "../problem.js";
import { newOffer, OfferEnded } from "../receiver/courier.js";
import { inWorker } from "../store/worker-client.js";

/** @import { Courier, DeliveryProgress } from "../receiver/courier.js" */
/** @import { Offer } from "../receiver/sender.js" */

const LARGEST_FILE = 4 * 1024 ** 3;
const SNIFF_BYTES = 1024 * 1024;
// Enough for the list of a ZIP with 100,000 members.
const DIRECTORY_BYTES = 16 * 1024 * 1024;
const CLAUDE_MEMBER = /^(?:[^/]+\/)?(?:(?:users|projects|memories)\.json|(?:projects|memories)\/[^/]+\.json)$/;
// A later part of a large export has only files, and one from OpenAI's privacy portal has the parts inside it.
const CHATGPT_MEMBER =
  /(?:^|\/)(?:(?:conversations(?:-\d+)?|export_manifest)\.json$|file[-_][A-Za-z0-9]{20,}|(?:Conversations|Files)_[^/]*\.zip$)/;
const UNFINISHED = "unfinished export";

/**
 * Choosing the same file again after an interruption resumes the transfer.
 * @param {File} file
 * @param {Courier} courier
 * @param {AbortSignal} signal
 * @param {(progress: DeliveryProgress) => void} onProgress
 */
export async function sendExport(file, courier, signal, onProgress) {
  if (file.size > LARGEST_FILE) throw new Problem("too_large");
  const { isZip, provider } = await sniff(file);
  await courier.meet();
  const sha256 = await inWorker("hash", file).catch(() => Promise.reject(new Problem("file_changed")));
  const earlier = /** @type {Offer | undefined} */ ((await chrome.storage.local.get(UNFINISHED))[UNFINISHED]);
  const name = file.name
    .toWellFormed()
    .replace(/[/\\\p{Cc}]/gu, "_")
    .slice(-255)
    .toWellFormed();
  const offer =
    earlier?.bundle.file.sha256 === sha256
      ? earlier
      : newOffer(
          { name, mediaType: isZip ? "application/zip" : "application/json", byteLength: file.size, sha256 },
          "official_export",
          {
            provider,
            sourceFormatVersion: provider === "openai" ? "chatgpt-official-export" : "claude-official-export",
            sourceUrl: null,
            discovered: { conversations: 0, attachments: 0, unavailableAttachments: 0 },
          },
        );
  if (earlier && earlier !== offer) await courier.withdraw(earlier);
  await chrome.storage.local.set({ [UNFINISHED]: offer });
  try {
    const { imported } = await courier.deliver(offer, file, signal, onProgress);
    await chrome.storage.local.remove(UNFINISHED);
    return imported;
  } catch (error) {
    if (signal.aborted) await courier.withdraw(offer);
    if (error instanceof OfferEnded || signal.aborted) await chrome.storage.local.remove(UNFINISHED);
    throw error;
  }
}

/**
 * This only names the provider in the offer. The importer detects each record's format itself.
 * @param {Blob} file
 */
export async function sniff(file) {
  const head = new Uint8Array(await file.slice(0, SNIFF_BYTES).arrayBuffer());
  const isZip = head[0] === 0x50 && head[1] === 0x4b && head.length > 30;
  // Without its NULs, UTF-16 reads as ASCII.
  const text = isZip ? await firstMember(head) : new TextDecoder().decode(head).replaceAll("\0", "");
  const key = /"(mapping|chat_messages)"\s*:/.exec(text)?.[1];
  if (key) return { isZip, provider: key === "mapping" ? "openai" : "anthropic" };
  const names = isZip ? await memberNames(file) : [];
  if (names.some((name) => CLAUDE_MEMBER.test(name))) return { isZip, provider: "anthropic" };
  if (names.some((name) => CHATGPT_MEMBER.test(name))) return { isZip, provider: "openai" };
  throw new Problem("not_an_export");
}

/**
 * Searches the end of a ZIP for the entries of its directory. If its end is missing, the first headers have to do.
 * @param {Blob} file
 */
async function memberNames(file) {
  const inDirectory = namesIn(await file.slice(-DIRECTORY_BYTES).arrayBuffer(), "PK\x01\x02", 28, 46);
  return inDirectory.length
    ? inDirectory
    : namesIn(await file.slice(0, SNIFF_BYTES).arrayBuffer(), "PK\x03\x04", 26, 30);
}

/**
 * @param {ArrayBuffer} bytes
 * @param {string} signature
 * @param {number} lengthAt Where in such a header the name's length is.
 * @param {number} nameAt
 */
function namesIn(bytes, signature, lengthAt, nameAt) {
  // This encoding gives one character for each byte, so positions stay the same.
  const text = new TextDecoder("latin1").decode(bytes);
  return Array.from(text.slice(0, -nameAt).matchAll(new RegExp(signature, "g")), ({ index }) =>
    text.slice(index + nameAt, index + nameAt + new DataView(bytes).getUint16(index + lengthAt, true)),
  );
}

/**
 * As much of the start of a ZIP's first member as these bytes give.
 * @param {Uint8Array<ArrayBuffer>} head
 */
async function firstMember(head) {
  const header = new DataView(head.buffer);
  const data = new Blob([head.subarray(30 + header.getUint16(26, true) + header.getUint16(28, true))]);
  if (header.getUint16(8, true) === 0) return data.text();
  const reader = data.stream().pipeThrough(new DecompressionStream("deflate-raw")).getReader();
  const first = await reader.read().catch(() => null);
  return new TextDecoder().decode(first?.value);
}
