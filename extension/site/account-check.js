/** Tries each route, and reports statuses and shapes for a bug report. No value is copied: no content, id or token. */

import { asProblem, Problem } from "../problem.js";
import { Backend } from "./backend.js";
import { EVERYTHING } from "./chats.js";
import { compareRoutes, looksComplete } from "./completeness.js";
import { checkRecord, hasMapping, listedIn, messagesIn, objectIn, projectsIn, recordsIn } from "./shapes.js";

/** @import { Clock } from "../store/worker-client.js" */
/** @import { Pace } from "./backend.js" */
/** @import { Answer } from "./in-tab.js" */
/** @import { Listed } from "./shapes.js" */
/** @import { SiteTab } from "./tab.js" */

const CHATS_READ = 3;
// The site's own field and type names. An id has digits or dashes, and a person's words have spaces or capitals.
const SCHEMA_NAME = /^[a-z_]{1,40}$/;
const COMPARISONS = {
  same: "the same as by the single route",
  thin: "less than by the single route",
  changed: "changed during the check",
};

/**
 * @param {SiteTab} tab
 * @param {Clock} clock
 * @param {string} heading
 */
export async function checkAccount(tab, clock, heading) {
  const lines = [heading];
  // The check reports a rate limit instead of waiting for it to end.
  const backend = new Backend(tab, clock, new AbortController().signal, (_, status) => {
    throw new Problem("unavailable", `(Status ${status}.)`);
  });

  /**
   * @param {string} name
   * @param {Pace} pace
   * @param {() => Promise<string[]>} look
   */
  async function step(name, pace, look) {
    if (backend.pacers[pace].nextAt > clock.now()) {
      lines.push(`${name}: not tried, because of the rate limit`);
      return false;
    }
    try {
      lines.push(`${name}: ok`, ...(await look()).map((line) => `  ${line}`));
      return true;
    } catch (error) {
      const { code, detail } = asProblem(error);
      lines.push(`${name}: ${code} ${code === "unexpected" ? "" : detail}`.trim());
      return false;
    }
  }

  /**
   * The keys are reported even when the check fails, since that is when they are needed.
   * @param {string} name
   * @param {Pace} pace
   * @param {string} path
   * @param {(body: Record<string, any>) => string[]} describe
   */
  const route = (name, pace, path, describe) =>
    step(name, pace, async () => {
      const body = objectIn(textOf(await backend.get(path, pace)), "the answer");
      const shape = `status 200, keys: ${keysOf([body])}`;
      try {
        return [shape, ...describe(body)];
      } catch (error) {
        throw new Problem("format_changed", `${asProblem(error).detail}\n  ${shape}`);
      }
    });

  if (!(await step("session and workspace", "session", () => backend.signIn().then(() => [])))) return lines.join("\n");
  /** @type {Listed[]} */
  const listed = [];
  for (const [name, filter] of [
    ["list", ""],
    ["archived list", "&is_archived=true"],
  ]) {
    const path = `/backend-api/conversations?offset=0&limit=${CHATS_READ}&order=updated${filter}`;
    await route(name, "lists", path, (page) => {
      listed.push(...listedIn(page));
      return [`${page.items.length} items, with keys: ${keysOf(page.items)}`];
    });
  }
  await route("projects", "lists", "/backend-api/gizmos/snorlax/sidebar?conversations_per_gizmo=0", (page) => [
    `${projectsIn(page).length} on the first page`,
  ]);

  const chats = listed.slice(0, CHATS_READ);
  /** @type {Map<string, Record<string, any>>} */
  const singles = new Map();
  for (const [index, { id }] of chats.entries()) {
    const path = `/backend-api/conversation/${encodeURIComponent(id)}?${EVERYTHING}`;
    await route(`chat ${index + 1}`, "reads", path, (record) => {
      checkRecord(record, id);
      singles.set(id, record);
      return describeRecord(record);
    });
  }
  if (chats.length) {
    await step("batch route", "batches", async () => {
      const found = recordsIn(textOf(await backend.batch(chats.map(({ id }) => id))), "the answer");
      return describeBatch(found, chats, singles);
    });
  }
  return lines.join("\n");
}

/** @param {Answer} answer */
function textOf({ status, text }) {
  if (status !== 200) throw new Problem(status === 404 ? "gone" : "format_changed", `(Status ${status}.)`);
  return text ?? "";
}

/** @param {Record<string, any>} record */
function describeRecord(record) {
  const nodes = Object.values(record.mapping);
  const messages = messagesIn(record);
  return [
    `${nodes.length} nodes, with keys: ${keysOf(nodes)}`,
    `message keys: ${keysOf(messages)}`,
    `roles: ${namesAmong(messages.map((message) => message.author?.role))}`,
    `content types: ${namesAmong(messages.map((message) => message.content?.content_type))}`,
  ];
}

/**
 * @param {ReturnType<typeof recordsIn>} found
 * @param {Listed[]} chats
 * @param {Map<string, Record<string, any>>} singles
 */
function describeBatch(found, chats, singles) {
  const verdicts = chats.map((listed) => {
    const item = found.find(({ record }) => (record.id ?? record.conversation_id) === listed.id);
    const single = singles.get(listed.id);
    if (!item) return "left out";
    if (!hasMapping(item.record)) return "no messages";
    if (!looksComplete(item, listed)) return "may be incomplete";
    return single ? COMPARISONS[compareRoutes(item.record, single)] : "not compared";
  });
  const works = verdicts.includes(COMPARISONS.same) && !verdicts.includes(COMPARISONS.thin);
  return [
    `status 200, ${found.length} records, with keys: ${keysOf(found.map(({ record }) => record))}`,
    ...verdicts.map((verdict, index) => `record ${index + 1}: ${verdict}`),
    works ? "A run can read ten chats at a time." : "A run may have to read chats one at a time, which is slow.",
  ];
}

/** @param {object[]} objects */
function keysOf(objects) {
  return namesAmong(objects.flatMap((object) => Object.keys(object)));
}

/** @param {unknown[]} values */
function namesAmong(values) {
  const names = values.map((value) => (typeof value === "string" && SCHEMA_NAME.test(value) ? value : "(other)"));
  return [...new Set(names)].sort().join(" ") || "(none)";
}
