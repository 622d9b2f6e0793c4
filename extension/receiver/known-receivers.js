/**
 * The receivers that have admitted this browser. A receiver is known by its key, so it is recognised on another port.
 * While it remembers this browser, its key is also pinned to its address, and no other program there is trusted.
 */

/** @typedef {"needs-code" | "revoked" | "remembered" | "always-accepts"} Standing How a receiver treats this browser. */

const storage = chrome.storage.local;

/**
 * @param {string} address
 * @returns {Promise<string | undefined>}
 */
export async function pinnedKey(address) {
  return /** @type {string | undefined} */ ((await storage.get(`pin ${address}`))[`pin ${address}`]);
}

/**
 * @param {string | null | undefined} key
 * @returns {Promise<Standing | undefined>}
 */
export async function standingWith(key) {
  if (!key) return undefined;
  const standing = /** @type {Standing | undefined} */ ((await storage.get(`receiver ${key}`))[`receiver ${key}`]);
  // Version 0.1 stored only the pins.
  return standing ?? ((await pinsOf(key)).length ? "remembered" : undefined);
}

/**
 * @param {string} address
 * @param {string} key
 * @param {Standing} standing
 */
export async function noteStanding(address, key, standing) {
  const pin = isRemembered(standing) ? { [`pin ${address}`]: key } : undefined;
  await storage.set({ [`receiver ${key}`]: standing, ...pin });
  if (!pin) await storage.remove(await pinsOf(key));
}

/** @param {string} address */
export async function forgetReceiverAt(address) {
  const key = await pinnedKey(address);
  if (key) await storage.remove([`receiver ${key}`, ...(await pinsOf(key))]);
}

/**
 * @param {Record<string, any>} reply A `recognized` or an `accepted`.
 * @returns {Standing}
 */
export function standingIn({ paired, alwaysAccept }) {
  if (paired !== true) return "needs-code";
  return alwaysAccept === true ? "always-accepts" : "remembered";
}

/** @param {Standing | undefined} standing */
export function isRemembered(standing) {
  return standing === "remembered" || standing === "always-accepts";
}

/** @param {string} key */
async function pinsOf(key) {
  const stored = await storage.get();
  return Object.keys(stored).filter((name) => name.startsWith("pin ") && stored[name] === key);
}
