import assert from "node:assert/strict";
import { test } from "node:test";

import { compareRoutes, endsEarly, looksComplete } from "../../extension/site/completeness.js";

const WEEK = 7 * 86_400;
const iso = (seconds) => new Date(seconds * 1000).toISOString();
const listed = { id: "chat", update_time: iso(1000 + WEEK + 1.5) };

/** A chat whose answer came a week after its prompt, after `change` has altered it. */
function chat(change = () => {}) {
  const message = (text, time) => ({ content: { parts: [text] }, create_time: time, metadata: {} });
  const mapping = {
    root: { parent: null, children: ["prompt"], message: null },
    prompt: { parent: "root", children: ["answer"], message: message("Why?", 1000) },
    answer: { parent: "prompt", children: [], message: message("Because.", 1000 + WEEK) },
  };
  mapping.answer.message.metadata = { model_slug: "gpt-6", citations: [], can_save: true };
  const record = { create_time: iso(1000), update_time: iso(1000 + WEEK), current_node: "answer", mapping };
  change(record, mapping.prompt.message, mapping.answer.message);
  return record;
}

const isComplete = (record) => looksComplete({ record, text: JSON.stringify(record) }, listed);

test("a whole record looks complete, and so does one with its research report", () => {
  assert.equal(isComplete(chat()), true);
  const chatgpt_sdk = { resource_name: "Deep Research App_start", widget_state: '{"report_message": {}}' };
  assert.equal(isComplete(chat((_, __, answer) => (answer.metadata = { chatgpt_sdk }))), true);
});

const losses = {
  "no mapping": (record) => (record.mapping = null),
  "no messages": (record) => Object.assign(record, { mapping: { root: {} }, current_node: "root" }),
  "a missing leaf": (record) => (record.current_node = "later"),
  "a missing parent": (record) => (record.mapping.prompt.parent = "earlier"),
  "a missing branch": (record) => record.mapping.prompt.children.push("other"),
  "an older time than the list has": (record) => (record.update_time = iso(990 + WEEK)),
  "messages that begin late": (_, prompt) => (prompt.create_time += WEEK),
  "a widget without its state": (_, __, answer) => (answer.metadata.chatgpt_sdk = { resource_name: "x" }),
  "a research without its report": (_, prompt) =>
    (prompt.metadata.system_hints = ["plugin:connector_openai_deep_research"]),
};
for (const [name, change] of Object.entries(losses)) {
  test(`a record with ${name} does not look complete`, () => assert.equal(isComplete(chat(change)), false));
}

test("a record ends early if it was updated over a day after its last message", () => {
  assert.equal(endsEarly(chat()), false);
  assert.equal(endsEarly(chat((_, __, answer) => (answer.create_time = 1001))), true);
});

const comparisons = {
  "lacks only decoration and empty values": ["same", (_, __, answer) => (answer.metadata = { model_slug: "gpt-6" })],
  "has more": ["same", (record) => (record.mapping.system = { message: { content: {} } })],
  "lacks a message": ["thin", (record) => delete record.mapping.prompt],
  "has a shortened text": ["thin", (_, __, answer) => (answer.content.parts = ["Bec"])],
  "lacks the model": ["thin", (_, __, answer) => (answer.metadata = {})],
  "was read in the middle of an answer": [
    "changed",
    (_, __, answer) => Object.assign(answer, { status: "in_progress", content: {} }),
  ],
};
for (const [name, [expected, change]] of Object.entries(comparisons)) {
  test(`a batch record that ${name} is ${expected}`, () => assert.equal(compareRoutes(chat(change), chat()), expected));
}
