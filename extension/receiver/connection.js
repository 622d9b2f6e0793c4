/** Reaches the receiver, checks its identity and authenticates, all before any history is sent. */

import { Problem } from "../problem.js";
import { PROTOCOL_VERSION } from "../wire.js";
import { sendCancellations } from "./cancellations.js";
import { browserKey, isSigned, newNonce, sign } from "./identity.js";
import { isRemembered, noteStanding, pinnedKey, standingIn, standingWith } from "./known-receivers.js";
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
 * @property {string[]} features
 * @property {boolean} paired
 * @property {{pairingCode?: string}} credentials
 */

const HELLO_MS = 10_000;
const HANDSHAKE_MS = 30_000;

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
export function connect(settings, clock, expectedKey = null, offerId = undefined) {
  const code = settings.code.replace(/[\s-]/g, "");
  const hasCode = /^\d{6}$/.test(code);
  return handshake(settings.address, clock, async (line, address) => {
    const { standing, ...receiver } = await introduce(line, address, expectedKey, hasCode);
    const paired = isRemembered(standing);
    const credentials = paired ? {} : { pairingCode: code };
    if (!paired) {
      if (!hasCode) throw new Problem(standing === "revoked" ? "revoked" : "code_needed");
      if ((await line.ask("check", credentials, offerId)).kind !== "welcome") throw new Problem("wrong_code");
      if (receiver.provenKey) await noteStanding(address, receiver.provenKey, "needs-code");
    }
    await sendCancellations(line, credentials);
    return { line, address, ...receiver, paired, credentials };
  });
}

/**
 * Connects without the code, to learn whether a known receiver remembers this browser and to pass on cancellations.
 * @param {string} typedAddress
 * @param {Clock} clock
 * @returns {Promise<string | null>} The receiver's key.
 */
export function visit(typedAddress, clock) {
  return handshake(typedAddress, clock, async (line, address) => {
    const { provenKey, standing } = await introduce(line, address, null, false);
    if (standing) await sendCancellations(line, {});
    line.close();
    return provenKey;
  });
}

/**
 * The line is closed if `steps` fails or takes too long.
 * @template Result
 * @param {string} typedAddress
 * @param {Clock} clock
 * @param {(line: Line, address: string) => Promise<Result>} steps
 */
async function handshake(typedAddress, clock, steps) {
  const address = addressOf(typedAddress);
  await greet(address);
  const line = new Line(address);
  let succeeded = false;
  clock.sleep(HANDSHAKE_MS).then(() => succeeded || line.close());
  try {
    await line.opened();
    const result = await steps(line, address);
    succeeded = true;
    return result;
  } finally {
    if (!succeeded) line.close();
  }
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
  if (hello?.name === "moorage-panel") throw new Problem("panel_address", `It is ${hello.receiverUrl}.`);
  if (hello?.name !== "moorage" || !Array.isArray(hello.protocolVersions)) throw new Problem("other_program");
  if (hello.protocolVersions.includes(PROTOCOL_VERSION)) return;
  throw new Problem(Math.max(...hello.protocolVersions) > PROTOCOL_VERSION ? "extension_too_old" : "receiver_too_old");
}

/**
 * Each side signs the other's nonce, together with the address.
 * @param {Line} line
 * @param {string} address
 * @param {string | null} expectedKey
 * @param {boolean} hasCode Without a code from the user, an unknown program is not believed that it remembers us.
 */
async function introduce(line, address, expectedKey, hasCode) {
  const [ownKey, ownNonce] = [await browserKey(), newNonce()];
  const identity = await line.ask("challenge", { browserKey: ownKey, nonce: ownNonce });
  const { receiverKey, nonce, signature } = identity;
  const terms = [address, receiverKey, ownKey, nonce, ownNonce];
  const provenKey = (await isSigned(receiverKey, signature, terms)) ? String(receiverKey) : null;
  const requiredKey = (await pinnedKey(address)) ?? expectedKey;
  if (requiredKey && provenKey !== requiredKey) throw new Problem("other_receiver");

  let standing = await standingWith(provenKey);
  // Behind a forwarded port the addresses differ. The code still works there, but nothing is signed or remembered.
  if (provenKey && (standing || hasCode)) {
    const told = standingIn(await line.ask("proof", { signature: await sign(terms) }));
    if (isRemembered(told) || isRemembered(standing)) {
      standing = isRemembered(told) ? told : "revoked";
      await noteStanding(address, provenKey, standing);
    }
  }
  const features = Array.isArray(identity.features) ? identity.features : [];
  return { receiverId: String(receiverKey ?? address), provenKey, features, standing };
}
