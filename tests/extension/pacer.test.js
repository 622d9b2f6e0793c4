import assert from "node:assert/strict";
import { test } from "node:test";

import { Pacer } from "../../extension/site/pacer.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

function fakeClock() {
  let now = Date.UTC(2026, 0, 1);
  return { now: () => now, sleep: async (milliseconds) => void (now += Math.max(0, milliseconds)) };
}

/** Reads from a token bucket, with 300 ms to each request. */
async function readFromBucket(chats, { capacity, refillMs, retryAfter }) {
  const clock = fakeClock();
  const pacer = new Pacer(clock);
  const began = clock.now();
  let [tokens, filledAt, refusals] = [capacity, began, 0];
  for (let read = 0; read < chats;) {
    await pacer.turn();
    tokens = Math.min(capacity, tokens + (clock.now() - filledAt) / refillMs);
    filledAt = clock.now();
    await clock.sleep(300);
    if (tokens >= 1) {
      [tokens, read] = [tokens - 1, read + 1];
      pacer.granted();
    } else {
      refusals++;
      pacer.refused(retryAfter ? String(Math.ceil(((1 - tokens) * refillMs) / 1000)) : "");
    }
  }
  return { refusals, tokens, elapsed: clock.now() - began };
}

for (const retryAfter of [false, true]) {
  test(`settles below one a minute and leaves the user room, ${retryAfter ? "with" : "without"} Retry-After`, async () => {
    const { refusals, tokens, elapsed } = await readFromBucket(1000, { capacity: 200, refillMs: MINUTE, retryAfter });
    assert.ok(refusals <= 3, `${refusals} refusals`);
    assert.ok(tokens > 50, `${tokens} reads are left for the user`);
    assert.ok(elapsed < 16 * HOUR, `${elapsed / HOUR} hours`);
  });
}

test("finds a faster limit than the known one", async () => {
  const { refusals, elapsed } = await readFromBucket(1000, { capacity: 50, refillMs: 2000, retryAfter: true });
  assert.ok(refusals <= 5, `${refusals} refusals`);
  assert.ok(elapsed < 1000 * 2000 * 1.5, `${elapsed / MINUTE} minutes`);
});

test("honours Retry-After in seconds and as a date", async () => {
  for (const header of ["7200", "Thu, 01 Jan 2026 02:00:00 GMT"]) {
    const clock = fakeClock();
    const pacer = new Pacer(clock);
    assert.equal(pacer.refused(header), true);
    await pacer.turn();
    assert.equal(clock.now(), Date.UTC(2026, 0, 1, 2));
  }
});

test("doubles its own wait up to half an hour, and starts over after a success", async () => {
  const clock = fakeClock();
  const pacer = new Pacer(clock);
  const waitAfterRefusal = () => (pacer.refused("soon"), (pacer.nextAt - clock.now()) / MINUTE);
  assert.deepEqual(Array.from({ length: 6 }, waitAfterRefusal), [3, 6, 12, 24, 30, 30]);
  await pacer.turn();
  pacer.granted();
  assert.equal(waitAfterRefusal(), 3);
});

test("does not hammer a site that keeps saying Retry-After: 0", () => {
  const clock = fakeClock();
  const pacer = new Pacer(clock);
  const waits = Array.from({ length: 4 }, () => (pacer.refused("0"), pacer.nextAt - clock.now()));
  assert.deepEqual(waits, [250, 500, 1000, 2000]);
});

test("its estimate before the first read is near the time that a run then takes", async () => {
  const { elapsed } = await readFromBucket(1000, { capacity: 200, refillMs: MINUTE, retryAfter: false });
  assert.ok(Math.abs(new Pacer(fakeClock()).estimate(1000) / elapsed - 1) < 0.05);
});

test("after a pause it makes up the turns that were left out, but no more than the bucket holds", async () => {
  for (const [pausedMinutes, expected] of [
    [0.5, 0],
    [30, 30],
    [5000, 201],
  ]) {
    const clock = fakeClock();
    const pacer = new Pacer(clock);
    pacer.takeOver(MINUTE, clock.now());
    await clock.sleep(pausedMinutes * MINUTE);
    assert.ok(Math.abs(pacer.estimate(1000) / MINUTE - (1000 - expected)) <= 1);
    let atOnce = 0;
    for (; pacer.nextAt <= clock.now(); atOnce++) await pacer.turn().then(() => pacer.granted());
    assert.equal(atOnce, expected);
  }
});

test("does not take a night's sleep between two refusals for a slow refill", async () => {
  const clock = fakeClock();
  const pacer = new Pacer(clock);
  pacer.takeOver(MINUTE, clock.now());
  pacer.refused("60");
  await clock.sleep(12 * HOUR);
  for (let read = 0; read < 150; read++) await pacer.turn().then(() => pacer.granted());
  pacer.refused("60");
  assert.equal(pacer.gap, MINUTE);
});
