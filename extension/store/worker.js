/**
 * The page's disk and timers. Only a worker gets OPFS's sync handles, whose writes survive a kill, and only a
 * worker's timers are not throttled while the page is hidden.
 */

import { layOut } from "./bundle-layout.js";
import { Sha256 } from "./sha256.js";

/**
 * @typedef {object} SyncHandle
 * @property {(into: Uint8Array, options: {at: number}) => number} read
 * @property {(bytes: Uint8Array, options: {at: number}) => number} write
 * @property {(size: number) => void} truncate
 * @property {() => void} flush
 * @property {() => void} close
 */

const BLOCK_BYTES = 4 * 1024 * 1024;
/** @type {Map<string, SyncHandle>} */
const handles = new Map();

/** @param {string} name */
async function open(name) {
  let handle = handles.get(name);
  if (!handle) {
    /** @type {any} The page's type library leaves out what only workers have. */
    const file = await (await navigator.storage.getDirectory()).getFileHandle(name, { create: true });
    handle = /** @type {SyncHandle} */ (await file.createSyncAccessHandle());
    handles.set(name, handle);
  }
  return handle;
}

/** @param {string} name */
function close(name) {
  handles.get(name)?.close();
  handles.delete(name);
}

/**
 * @param {SyncHandle} handle
 * @param {Uint8Array} bytes
 * @param {number} at
 */
function writeAll(handle, bytes, at) {
  if (handle.write(bytes, { at }) !== bytes.length) throw new DOMException("A write fell short.", "QuotaExceededError");
  return at + bytes.length;
}

const operations = {
  /**
   * Makes `content` the end of the file from `at` on, durably, and gives the new length.
   * Whatever a kill had left past `at` is gone.
   * @param {string} name
   * @param {number} at
   * @param {string | Uint8Array} content
   */
  async writeFrom(name, at, content) {
    const handle = await open(name);
    handle.truncate(at);
    const end = writeAll(handle, typeof content === "string" ? new TextEncoder().encode(content) : content, at);
    handle.flush();
    return end;
  },

  /**
   * Writes a batch's bundle from its spool, hashing it on the way.
   * @param {string} spoolName
   * @param {import("./bundle-layout.js").Piece[]} pieces
   * @param {string} bundleName
   */
  async seal(spoolName, pieces, bundleName) {
    const spool = await open(spoolName);
    const { mediaType, blocks } = layOut(pieces, function* ({ offset, length }) {
      for (let at = offset; at < offset + length; at += BLOCK_BYTES) {
        const block = new Uint8Array(Math.min(BLOCK_BYTES, offset + length - at));
        if (spool.read(block, { at }) !== block.length) throw new Error("The staged data is incomplete.");
        yield block;
      }
    });
    const bundle = await open(bundleName);
    const hash = new Sha256();
    let byteLength = 0;
    bundle.truncate(0);
    for (const block of blocks) {
      byteLength = writeAll(bundle, block, byteLength);
      hash.update(block);
    }
    bundle.flush();
    close(bundleName);
    return { mediaType, byteLength, sha256: hash.digest() };
  },

  /** @param {string} name */
  async file(name) {
    close(name);
    return (await (await navigator.storage.getDirectory()).getFileHandle(name, { create: true })).getFile();
  },

  /** @param {string[]} names */
  async keepOnly(names) {
    const root = await navigator.storage.getDirectory();
    for (const name of await Array.fromAsync(root.keys())) {
      if (names.includes(name)) continue;
      close(name);
      await root.removeEntry(name);
    }
  },

  /** @param {Blob} file */
  async hash(file) {
    const hash = new Sha256();
    for (let at = 0; at < file.size; at += BLOCK_BYTES) {
      hash.update(new Uint8Array(await file.slice(at, at + BLOCK_BYTES).arrayBuffer()));
    }
    return hash.digest();
  },

  /** @param {number} milliseconds */
  sleep(milliseconds) {
    return new Promise((resolve) => setTimeout(resolve, milliseconds));
  },
};

/** @typedef {typeof operations} Operations */

// Disk operations go one at a time, so that none uses a file that another is opening or removing.
let diskIsFree = Promise.resolve();

self.addEventListener("message", ({ data: { id, name, args } }) => {
  const run = async () => {
    try {
      self.postMessage({ id, value: await Reflect.get(operations, name)(...args) });
    } catch (error) {
      const { name, message } = /** @type {Error} */ (error);
      self.postMessage({ id, error: { name, message } });
    }
  };
  if (name === "sleep" || name === "hash") run();
  else diskIsFree = diskIsFree.then(run);
});
