import assert from "node:assert/strict";
import { test } from "node:test";

import { send } from "../../extension/receiver/sender.js";

const CHUNK = 262_144;
const content = Uint8Array.from({ length: 20 * CHUNK + 5 }, (_, index) => index % 251);
const accepted = (committedOffset, limits) => ({
  kind: "accepted",
  maxChunkBytes: CHUNK,
  maxInFlight: 4,
  committedOffset,
  ...limits,
});

/** A line whose `answer` resolves once the sender has done all that it will, and waits again. */
function start({ resume = false, file = new Blob([content]) } = {}) {
  const sent = [];
  const progress = [];
  let [deliver, idle] = [null, () => {}];
  const line = {
    send: (kind, offerId, fields, bytes) => sent.push({ kind, offerId, ...fields, bytes: bytes?.slice() }),
    next: () => new Promise((resolve) => ((deliver = resolve), idle())),
  };
  const offer = { offerId: "o", bundle: { name: "b" }, resume };
  const done = send(line, offer, { pairingCode: "123456" }, file, (step) => progress.push(step));
  const answer = (reply) => Promise.race([done, new Promise((resolve) => ((idle = resolve), deliver(reply)))]);
  return { sent, progress, done, answer, chunks: () => sent.filter(({ kind }) => kind === "chunk") };
}

test("sends no byte before the accept, then four chunks, then one for each ack", async () => {
  const { sent, answer, chunks } = start();
  assert.deepEqual(sent, [
    { kind: "offer", offerId: "o", pairingCode: "123456", bundle: { name: "b" }, bytes: undefined },
  ]);
  await answer({ kind: "something-new" });
  assert.equal(chunks().length, 0);
  await answer(accepted(0));
  assert.equal(chunks().length, 4);
  await answer({ kind: "ack", committedOffset: CHUNK });
  assert.equal(chunks().length, 5);
});

test("sends every byte once, marks only the last chunk final, and ends on imported", async () => {
  const { answer, chunks, progress } = start();
  await answer(accepted(0));
  for (let acked = 0; acked < chunks().length; acked++) {
    await answer({ kind: "ack", committedOffset: chunks()[acked].offset + chunks()[acked].bytes.length });
  }
  assert.ok(Buffer.concat(chunks().map(({ bytes }) => bytes)).equals(content));
  assert.deepEqual(
    chunks().map(({ final }) => final),
    [...Array(20).fill(false), true],
  );
  await answer({ kind: "staged" });
  assert.equal(progress.at(-1).phase, "importing");
  assert.equal((await answer({ kind: "imported", outcome: "complete" })).outcome, "complete");
});

test("cuts whole chunks from a file that is read in uneven parts", async () => {
  const parts = [1, CHUNK - 2, 3 * CHUNK + 7, 9 * CHUNK + 1, content.length];
  const file = new Blob(parts.map((end, index) => content.subarray(parts[index - 1], end)));
  const { answer, chunks } = start({ file });
  await answer(accepted(0));
  for (let acked = 0; acked < chunks().length; acked++) await answer({ kind: "ack" });
  assert.equal(chunks().length, 21);
  assert.ok(Buffer.concat(chunks().map(({ bytes }) => bytes)).equals(content));
});

test("resumes at the committed offset, even inside a chunk", async () => {
  const { sent, answer, chunks } = start({ resume: true });
  assert.equal(sent[0].kind, "resume");
  await answer(accepted(content.length - 100));
  assert.deepEqual(
    chunks().map(({ offset, bytes }) => [offset, bytes]),
    [[content.length - 100, content.slice(-100)]],
  );
});

test("sends nothing when the receiver has it all", async () => {
  const { answer, chunks } = start({ resume: true });
  await answer(accepted(content.length));
  assert.equal(chunks().length, 0);
});

test("keeps to a smaller window, and never takes a larger one", async () => {
  for (const [limits, expected] of [
    [{ maxChunkBytes: 10, maxInFlight: 2 }, [10, 10]],
    [{ maxChunkBytes: 1e9, maxInFlight: 99 }, Array(4).fill(CHUNK)],
  ]) {
    const { answer, chunks } = start();
    await answer(accepted(0, limits));
    assert.deepEqual(
      chunks().map(({ bytes }) => bytes.length),
      expected,
    );
  }
});

test("gives back a refusal", async () => {
  for (const kind of ["rejected", "failed"]) assert.equal((await start().answer({ kind, reason: "no" })).reason, "no");
});

test("stops when the file can no longer be read", async () => {
  const failing = new ReadableStream({ type: "bytes", pull: (source) => source.error(new Error("gone")) });
  for (const stream of [failing, new Blob(["short"]).stream()]) {
    const file = { size: 10, slice: () => ({ stream: () => stream }) };
    await assert.rejects(start({ file }).answer(accepted(0)), { code: "file_changed" });
  }
});
