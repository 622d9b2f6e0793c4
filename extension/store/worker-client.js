/** The page's side of the worker. */

/** @import { Operations } from "./worker.js" */
/** @typedef {{now: () => number, sleep: (milliseconds: number, signal?: AbortSignal) => Promise<void>}} Clock */

const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
/** @type {Map<number, PromiseWithResolvers<any>>} */
const calls = new Map();
let lastId = 0;

worker.addEventListener("message", ({ data: { id, value, error } }) => {
  if (error) calls.get(id)?.reject(new DOMException(error.message, error.name));
  else calls.get(id)?.resolve(value);
  calls.delete(id);
});

/**
 * @template {keyof Operations} Name
 * @param {Name} name
 * @param {Parameters<Operations[Name]>} args
 * @returns {Promise<Awaited<ReturnType<Operations[Name]>>>}
 */
export function inWorker(name, ...args) {
  const call = Promise.withResolvers();
  calls.set(++lastId, call);
  worker.postMessage({ id: lastId, name, args });
  return call.promise;
}

/** @type {Clock} */
export const clock = {
  now: () => Date.now(),

  async sleep(milliseconds, signal) {
    signal?.throwIfAborted();
    if (milliseconds <= 0) return;
    const { promise: aborted, reject } = Promise.withResolvers();
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    try {
      await Promise.race([inWorker("sleep", milliseconds), aborted]);
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  },
};
