import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";

import { Sha256 } from "../../extension/store/sha256.js";

const bytesOf = (length) => Uint8Array.from({ length }, (_, index) => (index * 167 + (index >> 8)) & 0xff);
const reference = async (bytes) => Buffer.from(await crypto.subtle.digest("SHA-256", bytes)).toString("hex");

test("agrees with WebCrypto at every length around the padding's edges", async () => {
  for (let length = 0; length <= 260; length++) {
    assert.equal(new Sha256().update(bytesOf(length)).digest(), await reference(bytesOf(length)), `length ${length}`);
  }
});

test("gives the same digest however the input is cut", async () => {
  const bytes = bytesOf(100_003);
  for (const size of [1, 7, 55, 63, 64, 65, 4096, 99_999]) {
    const hash = new Sha256();
    for (let at = 0; at < bytes.length; at += size) hash.update(bytes.subarray(at, at + size)).update(new Uint8Array());
    assert.equal(hash.digest(), await reference(bytes), `pieces of ${size}`);
  }
});

test("counts bits past 2^32", () => {
  const [block, ours, theirs] = [bytesOf(1 << 20), new Sha256(), createHash("sha256")];
  for (let mebibytes = 0; mebibytes < 513; mebibytes++) [ours, theirs].forEach((hash) => hash.update(block));
  assert.equal(ours.digest(), theirs.digest("hex"));
});
