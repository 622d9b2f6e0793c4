/** Tries each route, and reports statuses and shapes for a bug report. No value is copied: no content, id or token. */

import { asProblem, Problem } from "../problem.js";
import { EVERYTHING } from "./chats.js";
import { checkRecord, listedIn, objectIn, projectsIn } from "./shapes.js";

/** @import { Backend } from "./backend.js" */

const CHATS_READ = 3;
// The site's own field and type names. An id has digits or dashes, and a person's words have spaces or capitals.
const SCHEMA_NAME = /^[a-z_]{1,40}$/;

/**
 * @param {Backend} backend
 * @param {string} heading
 */
export async function checkAccount(backend, heading) {
  const lines = [heading];

  /**
   * @param {string} name
   * @param {() => Promise<string[]>} look
   */
  async function step(name, look) {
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
   * @param {string} path
   * @param {(body: Record<string, any>) => string[]} describe
   */
  const route = (name, path, describe) =>
    step(name, async () => {
      const { status, text } = await backend.get(path, backend.otherPacer);
      if (status !== 200) throw new Problem(status === 404 ? "gone" : "format_changed", `(Status ${status}.)`);
      const body = objectIn(text, "the answer");
      const shape = `status 200, keys: ${keysOf([body])}`;
      try {
        return [shape, ...describe(body)];
      } catch (error) {
        throw new Problem("format_changed", `${asProblem(error).detail}\n  ${shape}`);
      }
    });

  if (!(await step("session and workspace", () => backend.signIn().then(() => [])))) return lines.join("\n");
  /** @type {string[]} */
  const ids = [];
  for (const [name, filter] of [
    ["list", ""],
    ["archived list", "&is_archived=true"],
  ]) {
    await route(name, `/backend-api/conversations?offset=0&limit=${CHATS_READ}&order=updated${filter}`, (page) => {
      ids.push(...listedIn(page).map(({ id }) => id));
      return [`${page.items.length} items, with keys: ${keysOf(page.items)}`];
    });
  }
  await route("projects", "/backend-api/gizmos/snorlax/sidebar?conversations_per_gizmo=0", (page) => [
    `${projectsIn(page).length} on the first page`,
  ]);
  for (const [index, id] of ids.slice(0, CHATS_READ).entries()) {
    await route(`chat ${index + 1}`, `/backend-api/conversation/${encodeURIComponent(id)}?${EVERYTHING}`, (record) => {
      checkRecord(record, id);
      const nodes = Object.values(record.mapping);
      const messages = nodes.flatMap((node) => node.message ?? []);
      return [
        `${nodes.length} nodes, with keys: ${keysOf(nodes)}`,
        `message keys: ${keysOf(messages)}`,
        `roles: ${namesAmong(messages.map((message) => message.author?.role))}`,
        `content types: ${namesAmong(messages.map((message) => message.content?.content_type))}`,
      ];
    });
  }
  return lines.join("\n");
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
