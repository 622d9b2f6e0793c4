/** Tells the receiver what the site has listed, and asks which of it the archive lacks or holds in an older version. */

import { Problem } from "../problem.js";

/** @import { Connection } from "./connection.js" */
/** @import { Reply } from "./line.js" */
/**
 * @typedef {{id: string, updatedAt: number | null}} Item
 *
 * @typedef {object} Listing
 * @property {Item[]} items The chats.
 * @property {Item[]} projects
 * @property {boolean} files
 * @property {object} extraction
 * @property {number} listedAt
 * @property {boolean} complete
 * @property {object[] | null} otherWorkspaces
 */

const PAGE_ITEMS = 2000;

/**
 * @param {Connection} connection
 * @param {Listing} listing
 * @returns {Promise<Set<string> | null>} Null if the receiver will not say: version 0.1 tells only a remembered browser.
 */
export async function askWhatIsWanted({ line, features, paired, credentials }, { items, projects, ...facts }) {
  if (!features.includes("listing") && !paired) return null;
  const wanted = new Set();
  const take = (/** @type {Reply} */ answer) => {
    if (answer.kind !== "wanted") throw refusal(answer);
    for (const id of answer.ids) wanted.add(id);
  };
  if (features.includes("listing")) {
    const id = crypto.randomUUID();
    // An empty list is sent too, since it shows that all chats have left the site.
    for (let at = 0, final = false; !final; at += PAGE_ITEMS) {
      final = at + PAGE_ITEMS >= Math.max(items.length, projects.length);
      const page = { items: items.slice(at, at + PAGE_ITEMS), projects: projects.slice(at, at + PAGE_ITEMS), final };
      take(await line.ask("listing", { ...credentials, ...facts, ...page }, id));
    }
  } else {
    const all = [...items, ...projects];
    for (let at = 0; at < all.length; at += PAGE_ITEMS)
      take(await line.ask("inventory", { items: all.slice(at, at + PAGE_ITEMS), files: facts.files }));
  }
  return wanted;
}

/** @param {Reply} answer */
function refusal({ kind, code, reason }) {
  if (code === "wrong-code") return new Problem("wrong_code");
  return new Problem(kind === "rejected" ? "declined" : "archive_unavailable", reason);
}
