import assert from "node:assert/strict";
import { test } from "node:test";

import { isDue } from "../../extension/run/reader.js";
import { RunState } from "../../extension/run/state.js";
import { hasRoom } from "../../extension/store/bundle-layout.js";

const MINUTE = 60_000;
const GIB = 1024 ** 3;
const piece = (length) => ({ member: "m", offset: 0, length });

test("a batch is due at 100 chats, or 30 minutes after its first", () => {
  const batch = { records: 99, openedAt: 0, pieces: [piece(1)] };
  assert.equal(isDue(batch, 29 * MINUTE), false);
  assert.equal(isDue(batch, 30 * MINUTE), true);
  assert.equal(isDue({ ...batch, records: 100 }, 0), true);
  assert.equal(isDue({ records: 0, openedAt: null, pieces: [] }, 600 * MINUTE), false);
});

test("a batch closes well before the bundle limit, but any one file fits into an empty one", () => {
  assert.equal(hasRoom([piece(GIB - 10)], 10), true);
  assert.equal(hasRoom([piece(GIB - 10)], 11), false);
  assert.equal(hasRoom([], 2 * GIB), true);
  assert.equal(isDue({ records: 1, openedAt: 0, pieces: [piece(GIB + 1)] }, 0), true);
});

test("a chat whose files span two bundles is finished only by the second", () => {
  const state = new RunState();
  for (const event of [
    { type: "started", id: "run", account: {}, withFiles: true },
    { type: "listed", chats: [{ id: "a" }], projects: [], gaps: [] },
    { type: "chat", piece: piece(1), id: "a", fileIds: ["file-1", "file-2"], at: 0 },
    { type: "file", piece: piece(GIB - 1), name: "one" },
    { type: "sealed", offer: {} },
    { type: "file", piece: piece(GIB - 1), name: "two" },
    { type: "files-done", piece: piece(1) },
    { type: "sealed", offer: {} },
  ]) {
    state.apply(event);
  }
  assert.deepEqual(
    state.sealed.map(({ records, finished }) => [records, finished]),
    [
      [1, []],
      [0, [{ id: "a", withFiles: true }]],
    ],
  );
  assert.equal(state.finished, false);
});
