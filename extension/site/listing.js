/** Lists every chat of the account: active, archived, starred, and those in each project. */

import { isForbidden, isProblem } from "../problem.js";
import { changed, cursorIn, listedIn, projectsIn } from "./shapes.js";

/** @import { Backend } from "./backend.js" */
/** @import { Listed } from "./shapes.js" */
/** @typedef {{chats: Listed[], projects: object[], gaps: string[]}} Listing `gaps` says what could not be listed. */

const PAGE = 100;
// Pages overlap, because a deletion during the listing moves later chats up, and one could be skipped.
const OVERLAP = 10;

/**
 * @param {Pick<Backend, "json" | "renew">} backend
 * @param {(count: number) => void} onProgress
 * @returns {Promise<Listing>}
 */
export async function listEverything(backend, onProgress) {
  /** @type {Map<string, Listed>} */
  const chats = new Map();
  /** @type {ReturnType<typeof projectsIn>} */
  const projects = [];
  /** @type {string[]} */
  const gaps = [];
  /** @param {Listed[]} items */
  const add = (items) => {
    for (const item of items) chats.set(item.id, item);
    onProgress(chats.size);
  };

  /**
   * If one list keeps failing, the run continues without the rest of it, and the summary says so.
   * @param {string} name
   * @param {() => Promise<void>} walk
   * @param {boolean} [essential] The run stops if this list gives nothing at all.
   */
  async function part(name, walk, essential = false) {
    try {
      await walk();
    } catch (error) {
      if (!essential && isForbidden(error)) {
        gaps.push(`${name} could not be listed: access was refused.`);
        return;
      }
      if (!isProblem(error, "unavailable", "format_changed") || error.status === 0 || (essential && !chats.size))
        throw error;
      gaps.push(`${name} could not be listed in full. ${error.detail}`);
    }
  }

  await part("Your chats", () => walkByOffset(backend, "", add), true);
  await part("Archived chats", () => walkByOffset(backend, "&is_archived=true", add));
  await part("Starred chats", () => walkByOffset(backend, "&is_starred=true", add));
  const sidebar = "/backend-api/gizmos/snorlax/sidebar?conversations_per_gizmo=0";
  await part("Projects", () => walkByCursor(backend, sidebar, null, (page) => projects.push(...projectsIn(page))));
  for (const { id } of projects) {
    const route = `/backend-api/gizmos/${encodeURIComponent(id)}/conversations?limit=50`;
    await part(`Project ${id}`, () => walkByCursor(backend, route, "0", (page) => add(listedIn(page))));
  }
  return { chats: [...chats.values()], projects: projects.map(({ item }) => item), gaps };
}

/**
 * `total` is not the number of chats. The list is sorted by update time, so it can shift while it is read.
 * @param {Pick<Backend, "json" | "renew">} backend
 * @param {string} filter
 * @param {(items: Listed[]) => void} add
 */
async function walkByOffset(backend, filter, add) {
  /** @type {Map<string, Listed["update_time"]>} */
  const seen = new Map();

  /** @param {number} offset */
  async function read(offset) {
    const route = `/backend-api/conversations?offset=${offset}&limit=${PAGE}&order=updated${filter}`;
    let page = await backend.json(route, "the list of chats");
    // Without a valid token, the site returns an empty list instead of an error.
    if (listedIn(page).length === 0 && (await backend.renew())) page = await backend.json(route, "the list of chats");
    const items = listedIn(page);
    const unchanged = items.filter((item) => seen.get(item.id) === item.update_time).length;
    for (const item of items) seen.set(item.id, item.update_time);
    add(items);
    const size = Math.min(PAGE, page.limit || PAGE);
    const step = size - Math.min(OVERLAP, size >> 1);
    return { step, last: items.length < size, overlaps: unchanged > 0, newItems: items.length - unchanged };
  }

  let pages = 0;
  for (let offset = 0, stale = 0; ; pages++) {
    const { step, last, overlaps, newItems } = await read(offset);
    stale = newItems ? 0 : stale + 1;
    // Stepping back rereads pages, but only a list that ignores the offset can be stale for longer than it is long.
    if (stale > 2 * (seen.size / step + 2)) throw changed("the list of chats repeats itself");
    if (offset > 0 && !overlaps) offset = Math.max(0, offset - step);
    else if (last) break;
    else offset += step;
  }
  // A chat that changed during the listing has moved to the top, so the first pages are read again.
  for (let offset = 0; pages > 0;) {
    const { step, last, overlaps } = await read(offset);
    if (overlaps || last) break;
    offset += step;
  }
}

/**
 * @param {Pick<Backend, "json">} backend
 * @param {string} route
 * @param {string | null} cursor
 * @param {(page: Record<string, any>) => void} take
 */
async function walkByCursor(backend, route, cursor, take) {
  const followed = new Set();
  do {
    if (followed.has(cursor)) throw changed("a list's cursor repeats itself");
    followed.add(cursor);
    const page = await backend.json(
      cursor === null ? route : `${route}&cursor=${encodeURIComponent(cursor)}`,
      "a project list",
    );
    take(page);
    cursor = cursorIn(page);
  } while (cursor !== null);
}
