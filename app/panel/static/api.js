/** Calls the panel's API. */

/**
 * @typedef {object} Report
 * @property {string} runId
 * @property {string} outcome
 * @property {Record<string, number>} conversations
 * @property {{stored: number, unavailable: number}} attachments
 * @property {{message: string}[]} warnings
 * @property {number} moreWarnings
 *
 * @typedef {object} Transfer
 * @property {string} offerId
 * @property {{provider: string, sourceUrl?: string | null, extractor: {name: string, version: string, source: string},
 *   file: {name: string, byteLength: number}, discovered: {conversations: number}}} bundle
 * @property {string} state
 * @property {string} origin
 * @property {string} transport
 * @property {boolean} connected
 * @property {boolean} paired
 * @property {boolean} canRemember
 * @property {boolean} partOfRun
 * @property {string | null} sourceLink
 * @property {string | null} account
 * @property {string | null} proposedAccount
 * @property {string[]} otherAccounts
 * @property {number} committedOffset
 * @property {number | null} importProgress
 * @property {string | null} outcome
 * @property {string | null} reason
 * @property {string | null} setAsidePath
 * @property {Report | null} report
 *
 * @typedef {{id: string, origin: string, account: string, createdAt: string}} Pairing
 * @typedef {{url: string, ownOrigin: string, pairingCode: string, codeWasGuessed: boolean, transfers: Transfer[],
 *   pairings: Pairing[]}} State
 */

/**
 * A GET, or with a body a POST. Rejects with a message for the user.
 * @param {string} route
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(route, body) {
  const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
  let answer;
  try {
    answer = await (await fetch(`api/${route}`, request)).json();
  } catch {
    throw new Error("The receiver has stopped. Run “moorage serve” again, and open the link that it prints.");
  }
  if (answer.error) throw new Error(answer.error.message);
  return answer;
}
