/**
 * What one receiver has imported of one account. It holds a time for each chat, so it cannot skip a chat that was not
 * fetched. The times come from the site's list, because the record's own update time differs from them.
 */

/** @import { Account } from "../site/backend.js" */
/** @import { Listed } from "../site/shapes.js" */
/** @typedef {Record<string, [updateTime: Listed["update_time"], withFiles: boolean]>} Checkpoint */

/**
 * @param {string} receiverId
 * @param {Account} account
 * @param {Pick<Listed, "id" | "update_time">[]} chats
 * @param {boolean} withFiles
 * @returns {Promise<Set<string>>} The ids that are new or changed.
 */
export async function pastCheckpoint(receiverId, account, chats, withFiles) {
  const checkpoint = await load(keyOf(receiverId, account));
  const isKnown = (/** @type {(typeof chats)[number]} */ { id, update_time }) =>
    update_time !== null && checkpoint[id]?.[0] === update_time && (checkpoint[id][1] || !withFiles);
  return new Set(chats.filter((chat) => !isKnown(chat)).map(({ id }) => id));
}

/**
 * Call only after a `complete` import.
 * @param {string} receiverId
 * @param {Account} account
 * @param {Checkpoint} imported
 */
export async function advanceCheckpoint(receiverId, account, imported) {
  const key = keyOf(receiverId, account);
  await chrome.storage.local.set({ [key]: { ...(await load(key)), ...imported } });
}

/**
 * @param {string} receiverId
 * @param {Account} account
 */
function keyOf(receiverId, { userId, workspaceId }) {
  return `checkpoint ${receiverId} ${userId} ${workspaceId}`;
}

/** @param {string} key */
async function load(key) {
  return /** @type {Checkpoint} */ ((await chrome.storage.local.get(key))[key] ?? {});
}
