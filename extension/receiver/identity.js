/** This browser's key, and the signatures with which it and a receiver prove who they are. */

const KEY_KIND = { name: "ECDSA", namedCurve: "P-256" };
const SIGNATURE = { name: "ECDSA", hash: "SHA-256" };

/** @type {Promise<CryptoKeyPair> | undefined} */
let keys;

/** The public key, as base64. */
export async function browserKey() {
  return toBase64(await crypto.subtle.exportKey("raw", (await (keys ??= loadKeys())).publicKey));
}

/**
 * @param {string[]} terms The address, the receiver's key, ours, the receiver's nonce, ours.
 */
export async function sign(terms) {
  return toBase64(
    await crypto.subtle.sign(SIGNATURE, (await (keys ??= loadKeys())).privateKey, statement("browser", terms)),
  );
}

/**
 * @param {string} receiverKey
 * @param {string} signature
 * @param {string[]} terms
 */
export async function isSigned(receiverKey, signature, terms) {
  try {
    const key = await crypto.subtle.importKey("raw", fromBase64(receiverKey), KEY_KIND, false, ["verify"]);
    return await crypto.subtle.verify(SIGNATURE, key, fromBase64(signature), statement("receiver", terms));
  } catch {
    return false;
  }
}

export function newNonce() {
  return toBase64(crypto.getRandomValues(new Uint8Array(32)).buffer);
}

/**
 * IndexedDB can keep a key that no script, ours included, is able to read out.
 * @returns {Promise<CryptoKeyPair>}
 */
async function loadKeys() {
  const opening = indexedDB.open("identity");
  opening.addEventListener("upgradeneeded", () => opening.result.createObjectStore("keys"));
  const database = await settled(opening);
  const stored = await settled(database.transaction("keys").objectStore("keys").get("browser"));
  if (stored) return stored;
  const made = await crypto.subtle.generateKey(KEY_KIND, false, ["sign"]);
  await settled(
    database.transaction("keys", "readwrite", { durability: "strict" }).objectStore("keys").put(made, "browser"),
  );
  return made;
}

/**
 * @template Result
 * @param {IDBRequest<Result>} request
 * @returns {Promise<Result>}
 */
function settled(request) {
  return new Promise((resolve, reject) => {
    request.addEventListener("success", () => resolve(request.result));
    request.addEventListener("error", () => reject(request.error));
  });
}

/**
 * @param {"receiver" | "browser"} signer
 * @param {string[]} terms
 */
function statement(signer, terms) {
  return new TextEncoder().encode(["moorage-pairing-v1", signer, ...terms].join("\n"));
}

/** @param {ArrayBuffer} buffer */
function toBase64(buffer) {
  return btoa(String.fromCharCode(...new Uint8Array(buffer)));
}

/** @param {string} text */
function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}
