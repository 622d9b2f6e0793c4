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

/**
 * @param {string | undefined} text
 * @param {string} what
 * @returns {Record<string, any>}
 */
export function objectIn(text, what) {
  const value = parse(text ?? "", what);
  if (!isObject(value)) throw changed(`${what} is not an object`);
  return value;
}

/**
 * The objects in a JSON array, each with its text exactly as it stands there.
 * @param {string} text
 * @param {string} what
 * @returns {{record: Record<string, any>, text: string}[]}
 */
export function recordsIn(text, what) {
  const records = parse(text, what);
  if (!Array.isArray(records) || !records.every(isObject)) throw changed(`${what} is not a list of records`);
  // The text is known to be valid, so counting the braces outside strings finds each object.
  const found = [];
  for (let at = 0, start = 0, depth = 0, inString = false; at < text.length; at++) {
    const character = text[at];
    if (character === "\\") at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if (character === "{" && depth++ === 0) start = at;
    else if (character === "}" && --depth === 0) found.push(text.slice(start, at + 1));
  }
  return found.map((own, index) => ({ record: records[index], text: own }));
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
  if (typeof cursor !== "string" && typeof cursor !== "number") throw changed("a cursor is not text");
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

/** @param {Record<string, any>} record */
export function hasMapping(record) {
  return isObject(record.mapping) && Object.values(record.mapping).every(isObject);
}

/**
 * @param {Record<string, any>} record
 * @returns {any[]}
 */
export function messagesIn(record) {
  return Object.values(record.mapping).flatMap((node) => node.message ?? []);
}

/**
 * @param {Record<string, any>} record
 * @param {string} id
 */
export function checkRecord(record, id) {
  if (!hasMapping(record)) throw changed("a chat has no mapping");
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

/** @param {string} how */
export function changed(how) {
  return new Problem("format_changed", `(${how[0].toUpperCase()}${how.slice(1)}.)`);
}

/**
 * @param {unknown} value
 * @returns {any[]}
 */
export function arrayOrEmpty(value) {
  return Array.isArray(value) ? value : [];
}

/**
 * @param {string} text
 * @param {string} what
 */
function parse(text, what) {
  try {
    return JSON.parse(withoutBom(text));
  } catch {
    throw changed(`${what} is not JSON`);
  }
}

/** @param {unknown} value */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
