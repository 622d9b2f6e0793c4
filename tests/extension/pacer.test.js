import assert from "node:assert/strict";
import { test } from "node:test";

import { LIMITS, Pacer } from "../../extension/site/pacer.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const KNOWN = { capacity: 200, refillMs: MINUTE };

function newPacer(limit) {
  let now = Date.UTC(2026, 0, 1);
  const clock = { now: () => now, sleep: async (milliseconds) => void (now += Math.max(0, milliseconds)) };
  return { clock, pacer: new Pacer(clock, limit) };
}

/** Makes requests of 300 ms each. `refusal` gives a Retry-After value to refuse one, or else null. */
async function request(count, { clock, pacer }, refusal = () => null) {
  const began = clock.now();
  let refusals = 0;
  for (let done = 0; done < count;) {
    await pacer.turn();
    const retryAfter = refusal(clock.now());
    await clock.sleep(300);
    if (retryAfter === null) (done++, pacer.granted());
    else (refusals++, pacer.refused(retryAfter));
  }
  return { refusals, elapsed: clock.now() - began };
}

function bucket({ capacity, refillMs, tokens = capacity, retryAfter = false }) {
  let filledAt;
  const refusal = (now) => {
    tokens = Math.min(capacity, tokens + (now - (filledAt ?? now)) / refillMs);
    filledAt = now;
    if (tokens < 1) return retryAfter ? String(Math.ceil(((1 - tokens) * refillMs) / 1000)) : "";
    refusal.left = --tokens;
    refusal.fewest = Math.min(refusal.fewest ?? tokens, tokens);
    return null;
  };
  return refusal;
}

test("reads never meet the known limit, and always leave the user 50", async () => {
  const site = bucket(KNOWN);
  const reads = newPacer(LIMITS.reads);
  const estimate = reads.pacer.estimate(1000);
  const { refusals, elapsed } = await request(1000, reads, site);
  assert.deepEqual([refusals, Math.floor(site.fewest)], [0, 50]);
  assert.equal(Math.round(elapsed / HOUR), 16);
  assert.ok(Math.abs(estimate / elapsed - 1) < 0.01);
});

for (const retryAfter of [false, true]) {
  test(`reads settle below a limit that is already used up, ${retryAfter ? "with" : "without"} Retry-After`, async () => {
    const site = bucket({ ...KNOWN, tokens: 10, retryAfter });
    const { refusals } = await request(500, newPacer(LIMITS.reads), site);
    assert.ok(refusals <= 2, `${refusals} refusals`);
    assert.ok(site.left > 50, `${site.left} reads are left for the user`);
  });
}

test("reads slow down further if the site refills more slowly than we know", async () => {
  const { refusals } = await request(500, newPacer(LIMITS.reads), bucket({ capacity: 20, refillMs: 2 * MINUTE }));
  assert.ok(refusals <= 10, `${refusals} refusals`);
});

test("the allowance of reads refills while nothing is read, up to one burst", async () => {
  for (const [idleMinutes, expected] of [
    [0.5, 0],
    [35, 30],
    [5000, 150],
  ]) {
    const { clock, pacer } = newPacer(LIMITS.reads);
    pacer.usedUpAt(clock.now());
    await clock.sleep(idleMinutes * MINUTE);
    let atOnce = 0;
    for (; pacer.nextAt <= clock.now(); atOnce++) await pacer.turn().then(() => pacer.granted());
    assert.equal(atOnce, expected);
  }
});

test("a clock that was set back delays a read by one refill at most", async () => {
  const reads = newPacer(LIMITS.reads);
  reads.pacer.usedUpAt(reads.clock.now() + 1000 * HOUR);
  assert.ok((await request(1, reads)).elapsed < 70_000);
});

test("one refusal costs 300 files its wait and no more", async () => {
  const refusals = [""];
  const { elapsed } = await request(600, newPacer(LIMITS.files), () => refusals.pop() ?? null);
  assert.equal(Math.round(elapsed / MINUTE), 3 + 1);
});

test("a pace that was slowed recovers once the refusals stop", async () => {
  const files = newPacer(LIMITS.files);
  await request(4, files, bucket({ capacity: 1, refillMs: MINUTE }));
  assert.ok(files.pacer.estimate(100) > HOUR);
  assert.ok((await request(100, files)).elapsed < 20 * MINUTE);
  assert.equal((await request(100, files)).elapsed, 100 * 300);
});

for (const [name, count, limit] of [
  ["lists", 50, { capacity: 1, refillMs: MINUTE }],
  ["batches", 1000, { capacity: 50, refillMs: 2000, retryAfter: true }],
  ["files", 1000, { capacity: 100, refillMs: 5000 }],
]) {
  test(`${name} find the rate of an unknown limit, and seldom test it`, async () => {
    const { refusals, elapsed } = await request(count, newPacer(LIMITS[name]), bucket(limit));
    assert.ok(refusals <= 12, `${refusals} refusals`);
    assert.ok(elapsed < 1.5 * count * limit.refillMs, `${elapsed / MINUTE} minutes`);
  });
}

test("honours Retry-After in seconds and as a date", async () => {
  for (const header of ["7200", "Thu, 01 Jan 2026 02:00:00 GMT"]) {
    const { clock, pacer } = newPacer(LIMITS.reads);
    pacer.refused(header);
    await pacer.turn();
    assert.equal(clock.now(), Date.UTC(2026, 0, 1, 2));
  }
});

test("doubles its own wait up to half an hour, and starts over after a success", async () => {
  const { clock, pacer } = newPacer(LIMITS.batches);
  const waitAfterRefusal = () => (pacer.refused("soon"), (pacer.nextAt - clock.now()) / MINUTE);
  assert.deepEqual(Array.from({ length: 6 }, waitAfterRefusal), [3, 6, 12, 24, 30, 30]);
  await pacer.turn();
  pacer.granted();
  assert.equal(waitAfterRefusal(), 3);
});

test("does not hammer a site that keeps saying Retry-After: 0", () => {
  const { clock, pacer } = newPacer(LIMITS.lists);
  const waits = Array.from({ length: 4 }, () => (pacer.refused("0"), pacer.nextAt - clock.now()));
  assert.deepEqual(waits, [250, 500, 1000, 2000]);
});

test("does not take a night's sleep between two refusals for a slow refill", async () => {
  const files = newPacer(LIMITS.files);
  files.pacer.refused("60");
  await files.clock.sleep(12 * HOUR);
  await request(150, files);
  files.pacer.refused("60");
  assert.equal(files.pacer.estimate(100), MINUTE + 100 * 300);
});
