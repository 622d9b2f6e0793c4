/** The offers that the user has cancelled, until the receiver has been told. */

/** @import { Line } from "./line.js" */

const CANCELLED = "cancelled offers";
export const CANCEL_REASON = "Cancel was pressed in the extension.";

/**
 * The next connection tells the receiver, even if that is after a restart.
 * @param {string} offerId
 */
export function noteCancelled(offerId) {
  return navigator.locks.request(CANCELLED, async () =>
    chrome.storage.local.set({ [CANCELLED]: [...(await cancelledOffers()), offerId] }),
  );
}

async function cancelledOffers() {
  return /** @type {string[]} */ ((await chrome.storage.local.get(CANCELLED))[CANCELLED] ?? []);
}

/**
 * @param {Line} line
 * @param {{pairingCode?: string}} credentials
 */
export function sendCancellations(line, credentials) {
  return navigator.locks.request(CANCELLED, async () => {
    const offerIds = await cancelledOffers();
    if (!offerIds.length) return;
    for (const id of offerIds) line.send("cancel", id, { ...credentials, reason: CANCEL_REASON });
    // A cancel gets no answer. The answer to a later message shows that it was read.
    await line.ask("check", credentials);
    await chrome.storage.local.remove(CANCELLED);
  });
}
