/** Judges whether a record from the batch route holds all that the single route would give. */

import { arrayOrEmpty, hasMapping, messagesIn, secondsOf } from "./shapes.js";

/** @import { Listed } from "./shapes.js" */

// The update time in a list differs from the record's own by up to 1.5 s.
const TIME_TOLERANCE_SECONDS = 2;
const DAY_SECONDS = 86_400;
const RESEARCH = /connector_openai_deep_research|Deep Research App/;
// The metadata that ends up in a transcript. The site decorates messages with more, which may differ between routes.
const TRANSCRIPT_METADATA = [
  "aggregate_result",
  "attachments",
  "chatgpt_sdk",
  "citations",
  "content_references",
  "is_visually_hidden_from_conversation",
  "model_slug",
  "search_result_groups",
  "writing_blocks",
];

/**
 * Looks for signs of loss in the record alone. A false alarm costs only one single read.
 * @param {{record: Record<string, any>, text: string}} item
 * @param {Listed} listed
 */
export function looksComplete({ record, text }, listed) {
  if (!hasMapping(record)) return false;
  const messages = messagesIn(record);
  const links = Object.values(record.mapping).flatMap((node) =>
    [node.parent ?? [], arrayOrEmpty(node.children)].flat(),
  );
  const isWholeTree = messages.length > 0 && [record.current_node, ...links].every((id) => id in record.mapping);
  const lacksWidget =
    (RESEARCH.test(text) && !text.includes("report_message")) ||
    messages.some(({ metadata }) => metadata?.chatgpt_sdk && !("widget_state" in Object(metadata.chatgpt_sdk)));
  return isWholeTree && !lacksWidget && !isOlder(record, listed) && !beginsLate(record);
}

/**
 * Whether the chat was updated long after its last message. Either the record lacks its latest messages, or the chat
 * was only renamed or moved. The record alone does not show which.
 * @param {Record<string, any>} record
 */
export function endsEarly(record) {
  const updated = secondsOf(record.update_time) ?? 0;
  return !messageTimes(record).some((time) => time >= updated - DAY_SECONDS);
}

/**
 * Compares one chat as both routes gave it. It is "changed" if the user wrote in it between the two reads.
 * @param {Record<string, any>} fromBatch
 * @param {Record<string, any>} fromSingle
 * @returns {"same" | "thin" | "changed"}
 */
export function compareRoutes(fromBatch, fromSingle) {
  const isSame = Object.entries(fromSingle.mapping).every(([id, { message }]) => {
    const other = fromBatch.mapping[id]?.message;
    const keepsMetadata = (/** @type {string} */ key) =>
      isEmpty(message.metadata?.[key]) || !isEmpty(other.metadata?.[key]);
    return !message || (other && contains(other.content, message.content) && TRANSCRIPT_METADATA.every(keepsMetadata));
  });
  if (isSame) return "same";
  const isAnswering = fromBatch.mapping[fromBatch.current_node]?.message?.status === "in_progress";
  return isAnswering || isOlder(fromBatch, fromSingle) ? "changed" : "thin";
}

/**
 * @param {{update_time?: unknown}} one
 * @param {{update_time?: unknown}} other
 */
function isOlder(one, other) {
  return (secondsOf(other.update_time) ?? 0) - (secondsOf(one.update_time) ?? 0) > TIME_TOLERANCE_SECONDS;
}

/**
 * A tree that has lost its start can still have valid links.
 * @param {Record<string, any>} record
 */
function beginsLate(record) {
  const created = secondsOf(record.create_time) ?? Infinity;
  return !messageTimes(record).some((time) => time <= created + DAY_SECONDS);
}

/** @param {Record<string, any>} record */
function messageTimes(record) {
  return messagesIn(record).flatMap((message) => secondsOf(message.create_time) ?? []);
}

/**
 * Whether `whole` has every value of `part`. The batch route leaves out some empty values, so those do not count.
 * @param {any} whole
 * @param {any} part
 * @returns {boolean}
 */
function contains(whole, part) {
  if (isEmpty(part)) return true;
  return typeof part === "object"
    ? Object.keys(part).every((key) => contains(whole?.[key], part[key]))
    : whole === part;
}

/** @param {unknown} value */
function isEmpty(value) {
  return !value || (typeof value === "object" && Object.keys(value).length === 0);
}
