/** When each account was last copied. The page and the toolbar button both show it. */

/** @import { Account } from "./site/backend.js" */
/** @typedef {{name: string, at: number, complete: boolean}} Copy `at` is when its chats were listed. */

const KEY = "last copies";

/**
 * @param {Account} account
 * @param {number} at
 * @param {boolean} complete
 */
export async function noteCopy({ userId, workspaceId, name }, at, complete) {
  const copies = { ...(await load()), [`${userId} ${workspaceId}`]: { name, at, complete } };
  await chrome.storage.local.set({ [KEY]: copies });
}

/** @param {(newestFirst: Copy[]) => unknown} show Called now, and after each change. */
export function followCopies(show) {
  const update = async () => show(Object.values(await load()).sort((one, other) => other.at - one.at));
  chrome.storage.local.onChanged.addListener((changes) => KEY in changes && update());
  return update();
}

/** @param {Copy} copy */
export function copyText({ name, at, complete }) {
  const time = new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return `Last copy${name && ` of ${name}`}: ${time}${complete ? "" : " (incomplete)"}.`;
}

async function load() {
  return /** @type {Record<string, Copy>} */ ((await chrome.storage.local.get(KEY))[KEY] ?? {});
}
