/** Reads one chat verbatim by the single route, or in pages if that route cannot give it. */

import { isProblem, isServerFault, Problem } from "../problem.js";
import { PAGINATED, RECORDS } from "../store/bundle-layout.js";
import { changed, checkRecord, earlierPageOf, messagesIn, objectIn, withoutBom } from "./shapes.js";

/** @import { Backend } from "./backend.js" */
/** @import { Listed } from "./shapes.js" */
/**
 * @typedef {object} Chat
 * @property {string} member Where the text belongs in a bundle.
 * @property {string} text
 * @property {any[]} messages
 * @property {Record<string, any>} [record] The parsed text, unless the chat came in pages.
 */

// Without these parameters, the site leaves out the reports of deep research.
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
    // Some workspaces get a 404 for every chat on this route, and can read their chats only in pages.
    if (!isServerFault(error) && !isProblem(error, "gone", "too_long")) throw error;
    return readInPages(backend, listed).catch((second) => Promise.reject(isProblem(second, "gone") ? error : second));
  }
  const record = objectIn(text, "a chat");
  checkRecord(record, listed.id);
  return { member: RECORDS, text, messages: messagesIn(record), record };
}

/**
 * The chat counts as read only if every page arrives.
 * @param {Backend} backend
 * @param {Listed} listed
 * @returns {Promise<Chat>}
 */
async function readInPages(backend, listed) {
  const route = `/backend-api/conversations/${encodeURIComponent(listed.id)}`;
  const query = "include_has_versions=true&num_turns=10";
  const texts = [];
  const messages = [];
  const followed = new Set();
  for (let path = `${route}?${query}`; ;) {
    const text = await read(backend, path);
    const page = objectIn(text, "a page of a chat");
    const before = earlierPageOf(page);
    texts.push(withoutBom(text));
    messages.push(page.messages);
    if (before === null) break;
    if (followed.has(before)) throw changed("the pages of a chat repeat themselves");
    followed.add(before);
    path = `${route}/messages?${query}&before=${encodeURIComponent(before)}`;
  }
  const text = `{"format":"chatgpt-pages-v1","listed":${JSON.stringify(listed)},"pages":[${texts.join(",")}]}`;
  return { member: PAGINATED, text, messages: messages.flat() };
}

/**
 * @param {Backend} backend
 * @param {string} path
 */
async function read(backend, path) {
  let answer = await backend.get(path, "reads");
  // Without a valid token, a chat gives the same 404 as a deleted one.
  if (answer.status === 404 && (await backend.renew())) answer = await backend.get(path, "reads");
  if (answer.status === 404 || answer.status === 410) throw new Problem("gone", "", answer.status);
  if (answer.status === 413) throw new Problem("too_long");
  if (answer.status !== 200) throw changed(`a chat gave status ${answer.status}`);
  return answer.text ?? "";
}
