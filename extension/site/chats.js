/** Reads one chat, verbatim. */

import { isProblem, isServerFault, Problem } from "../problem.js";
import { PAGINATED, RECORDS } from "../store/bundle-layout.js";
import { changed, checkRecord, earlierPageOf, fileIdsIn, objectIn, withoutBom } from "./shapes.js";

/** @import { Backend } from "./backend.js" */
/** @import { Listed } from "./shapes.js" */
/** @typedef {{member: string, text: string, fileIds: string[]}} Chat */

// Without these, the reports of deep research are left out.
export const EVERYTHING = "include_visually_hidden_messages=true&include_widget_state=true";

/**
 * @param {Backend} backend
 * @param {Listed} listed
 * @returns {Promise<Chat>}
 */
export async function readChat(backend, listed) {
  let text;
  try {
    text = await read(backend, `/backend-api/conversation/${encodeURIComponent(listed.id)}?${EVERYTHING}`);
  } catch (error) {
    if (!isServerFault(error)) throw error;
    return readInPages(backend, listed).catch((second) => Promise.reject(isProblem(second, "gone") ? error : second));
  }
  const record = objectIn(text, "a chat");
  checkRecord(record, listed.id);
  return { member: RECORDS, text, fileIds: fileIdsIn(Object.values(record.mapping).map((node) => node.message)) };
}

/**
 * A very long chat can fail on the plain route, and come only in pages. It counts only with all of them.
 * @param {Backend} backend
 * @param {Listed} listed
 * @returns {Promise<Chat>}
 */
async function readInPages(backend, listed) {
  const route = `/backend-api/conversations/${encodeURIComponent(listed.id)}`;
  const query = "include_has_versions=true&num_turns=10";
  const texts = [];
  const fileIds = new Set();
  const followed = new Set();
  for (let path = `${route}?${query}`; ;) {
    const text = await read(backend, path);
    const page = objectIn(text, "a page of a chat");
    const before = earlierPageOf(page);
    texts.push(withoutBom(text));
    for (const id of fileIdsIn(page.messages)) fileIds.add(id);
    if (before === null) break;
    if (followed.has(before)) throw changed("the pages of a chat repeat themselves");
    followed.add(before);
    path = `${route}/messages?${query}&before=${encodeURIComponent(before)}`;
  }
  const text = `{"format":"chatgpt-pages-v1","listed":${JSON.stringify(listed)},"pages":[${texts.join(",")}]}`;
  return { member: PAGINATED, text, fileIds: [...fileIds] };
}

/**
 * @param {Backend} backend
 * @param {string} path
 */
async function read(backend, path) {
  let answer = await backend.get(path, backend.chatPacer);
  // Without a good token, a chat gives the same 404 as a deleted one.
  if (answer.status === 404 && (await backend.renew())) answer = await backend.get(path, backend.chatPacer);
  if (answer.status === 404 || answer.status === 410) throw new Problem("gone", "", answer.status);
  if (answer.status !== 200) throw changed(`a chat gave status ${answer.status}`);
  return answer.text ?? "";
}
