/** Reaches the receiver, checks its identity and authenticates, all before any history is sent. */

import { Problem } from "../problem.js";
import { PROTOCOL_VERSION } from "../wire.js";
import { browserKey, isSigned, newNonce, pin, pinnedKey, sign } from "./identity.js";
import { Line } from "./line.js";

/** @import { Clock } from "../store/worker-client.js" */
/**
 * @typedef {{address: string, code: string}} Settings As typed.
 *
 * @typedef {object} Connection
 * @property {Line} line
 * @property {string} address
 * @property {string | null} provenKey
 * @property {string} receiverId
 * @property {boolean} paired
 * @property {{pairingCode?: string}} credentials
 */

const HELLO_MS = 10_000;
const HANDSHAKE_MS = 30_000;
const INVENTORY_ITEMS = 2000;

/**
 * Always 127.0.0.1: history goes to no other machine, and `localhost` could be another program's IPv6 port.
 * @param {string} typed
 */
export function addressOf(typed) {
  const port = /^(?:(?:https?|ws):\/\/)?(?:(?:127\.0\.0\.1|localhost):)?(\d{1,5})(?:\/\S*)?$/i.exec(typed.trim())?.[1];
  if (!port || Number(port) > 65535) throw new Problem("bad_address");
  return `127.0.0.1:${Number(port)}`;
}

/**
 * @param {Settings} settings
 * @param {Clock} clock
 * @param {string | null} [expectedKey] The receiver that this delivery began with, even if it is not remembered.
 * @param {string} [offerId] A transfer in progress keeps the code that it began with, even if that has been replaced.
 * @returns {Promise<Connection>}
 */
export async function connect(settings, clock, expectedKey = null, offerId = undefined) {
  const address = addressOf(settings.address);
  const code = settings.code.replace(/[\s-]/g, "");
  const pinned = await pinnedKey(address);
  await greet(address);
  if (!pinned && !/^\d{6}$/.test(code)) throw new Problem("code_needed");

  const line = new Line(address);
  let admitted = false;
  clock.sleep(HANDSHAKE_MS).then(() => admitted || line.close());
  try {
    await line.opened();
    const { claimedKey, provenKey, paired } = await introduce(line, address, pinned ?? expectedKey);
    const credentials = paired ? {} : { pairingCode: code };
    if (paired) await pin(address, provenKey);
    else if (!code || (await ask(line, "check", credentials, offerId)).kind !== "welcome")
      throw new Problem(pinned ? "revoked" : "wrong_code");
    admitted = true;
    return { line, address, provenKey, receiverId: claimedKey, paired, credentials };
  } finally {
    if (!admitted) line.close();
  }
}

/**
 * Which of these chats the archive lacks, or holds in an older version. Only a paired browser may ask.
 * @param {Line} line
 * @param {{id: string, updatedAt: number | null}[]} items
 * @param {boolean} files
 * @returns {Promise<Set<string>>}
 */
export async function askWhatIsWanted(line, items, files) {
  const wanted = new Set();
  for (let at = 0; at < items.length; at += INVENTORY_ITEMS) {
    const answer = await ask(line, "inventory", { items: items.slice(at, at + INVENTORY_ITEMS), files });
    if (answer.kind !== "wanted") throw new Problem("receiver_busy", answer.reason);
    for (const id of answer.ids) wanted.add(id);
  }
  return wanted;
}

/** @param {string} address */
async function greet(address) {
  const url = `http://${address}/v1/hello`;
  const get = (/** @type {RequestMode} */ mode) =>
    fetch(url, { mode, signal: AbortSignal.timeout(HELLO_MS) }).catch(() => null);
  // An opaque response shows that something is listening. It may be the receiver, just started, so ask again.
  const response = (await get("cors")) ?? ((await get("no-cors")) && ((await get("cors")) ?? new Response()));
  if (!response) throw new Problem("receiver_down");
  if (response.status === 503) throw new Problem("receiver_busy");
  const hello = await response.json().catch(() => null);
  if (hello?.name !== "moorage" || !Array.isArray(hello.protocolVersions)) throw new Problem("other_program");
  if (hello.protocolVersions.includes(PROTOCOL_VERSION)) return;
  throw new Problem(Math.max(...hello.protocolVersions) > PROTOCOL_VERSION ? "extension_too_old" : "receiver_too_old");
}

/**
 * Each side signs the other's nonce, together with the address.
 * @param {Line} line
 * @param {string} address
 * @param {string | null} requiredKey
 */
async function introduce(line, address, requiredKey) {
  const [ownKey, ownNonce] = [await browserKey(), newNonce()];
  const { receiverKey, nonce, signature } = await ask(line, "challenge", { browserKey: ownKey, nonce: ownNonce });
  const terms = [address, receiverKey, ownKey, nonce, ownNonce];
  const provenKey = (await isSigned(receiverKey, signature, terms)) ? String(receiverKey) : null;
  if (requiredKey && provenKey !== requiredKey) throw new Problem("other_receiver");
  // Behind a forwarded port the addresses differ. The code still works there, but nothing is signed or remembered.
  const paired = provenKey !== null && (await ask(line, "proof", { signature: await sign(terms) })).paired === true;
  return { claimedKey: String(receiverKey ?? address), provenKey, paired };
}

/**
 * @param {Line} line
 * @param {string} kind
 * @param {object} fields
 * @param {string} [id]
 */
function ask(line, kind, fields, id = crypto.randomUUID()) {
  line.send(kind, id, fields);
  return line.next(id);
}
