/** Checks that the site's answers have the shapes that we know. Anything else is a `format_changed`, never a guess. */

import { Problem } from "../problem.js";

/**
 * @typedef {object} Listed
 * @property {string} id
 * @property {string | null} title
 * @property {string | number | null} create_time
 * @property {string | number | null} update_time
 * @property {string | null} gizmo_id
 */

const FILE_POINTER = /^(?:[a-z-]+:\/\/)?(.+)$/;

/**
 * @param {string | undefined} text
 * @param {string} what
 * @returns {Record<string, any>}
 */
export function objectIn(text, what) {
  let value;
  try {
    value = JSON.parse(withoutBom(text ?? ""));
  } catch {
    throw changed(`${what} is not JSON`);
  }
  if (!isObject(value)) throw changed(`${what} is not an object`);
  return value;
}

/** @param {string} text */
export function withoutBom(text) {
  return text.replace(/^\uFEFF/, "");
}

/**
 * @param {Record<string, any>} page
 * @returns {Listed[]}
 */
export function listedIn(page) {
  if (!Array.isArray(page.items)) throw changed("a list of chats has no items");
  return page.items.map((item) => {
    if (typeof item?.id !== "string" || !item.id) throw changed("a listed chat has no id");
    const { id, title = null, create_time = null, update_time = null, gizmo_id = null } = item;
    return { id, title, create_time, update_time, gizmo_id };
  });
}

/**
 * @param {Record<string, any>} page
 * @returns {string | null}
 */
export function cursorIn(page) {
  const cursor = page.cursor ?? "";
  if (typeof cursor !== "string" && typeof cursor !== "number") throw changed("a cursor is no text");
  return String(cursor) || null;
}

/**
 * @param {Record<string, any>} page
 * @returns {{id: string, item: object}[]}
 */
export function projectsIn(page) {
  if (!Array.isArray(page.items)) throw changed("the list of projects has no items");
  return page.items.map((item) => {
    const id = item?.gizmo?.gizmo?.id;
    if (typeof id !== "string") throw changed("a project has no id");
    return { id, item };
  });
}

/**
 * @param {Record<string, any>} record
 * @param {string} id
 */
export function checkRecord(record, id) {
  if (!isObject(record.mapping) || !Object.values(record.mapping).every(isObject))
    throw changed("a chat has no mapping");
  if ((record.conversation_id ?? record.id) !== id) throw changed("a chat came back without its id");
}

/**
 * @param {Record<string, any>} page
 * @returns {string | null} The cursor of the page before, if there is one.
 */
export function earlierPageOf(page) {
  const { has_previous_page: more, start_cursor: cursor } = page.page_info ?? {};
  if (!Array.isArray(page.messages) || page.messages.some((message) => typeof message?.id !== "string")) {
    throw changed("a page of a chat has no messages");
  }
  if (typeof more !== "boolean" || (more && typeof cursor !== "string"))
    throw changed("a page of a chat has no page_info");
  return more ? cursor : null;
}

/**
 * Epoch seconds. Lists have ISO times, and the earliest ones name no zone, which means UTC.
 * @param {unknown} time
 * @returns {number | null}
 */
export function secondsOf(time) {
  if (typeof time === "number") return time;
  if (typeof time !== "string") return null;
  const milliseconds = Date.parse(/(Z|[+-]\d\d:?\d\d)$/.test(time) ? time : `${time}Z`);
  return Number.isNaN(milliseconds) ? null : milliseconds / 1000;
}

/**
 * The ids of the uploads, generated images, plots and voice clips that these messages point at.
 * @param {any[]} messages
 * @returns {string[]}
 */
export function fileIdsIn(messages) {
  const list = (/** @type {unknown} */ value) => (Array.isArray(value) ? value : []);
  const pointers = messages.flatMap((message) => [
    ...list(message?.content?.parts).flatMap((part) => [part?.asset_pointer, part?.audio_asset_pointer?.asset_pointer]),
    ...list(message?.metadata?.attachments).map((attachment) => attachment?.id),
    ...list(message?.metadata?.aggregate_result?.messages).map((output) => output?.image_url),
  ]);
  return [
    ...new Set(
      pointers.flatMap((pointer) => (typeof pointer === "string" ? (FILE_POINTER.exec(pointer)?.[1] ?? []) : [])),
    ),
  ];
}

/** @param {string} how */
export function changed(how) {
  return new Problem("format_changed", `(${how[0].toUpperCase()}${how.slice(1)}.)`);
}

/** @param {unknown} value */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
