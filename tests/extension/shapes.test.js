import assert from "node:assert/strict";
import { test } from "node:test";

import {
  checkRecord,
  cursorIn,
  earlierPageOf,
  listedIn,
  objectIn,
  projectsIn,
  recordsIn,
  secondsOf,
} from "../../extension/site/shapes.js";

const refused = {
  "a page where JSON was due": () => objectIn("<html>", "it"),
  "a body that is not UTF-8": () => objectIn(undefined, "it"),
  "an array where an object was due": () => objectIn("[]", "it"),
  "a batch that is an object": () => recordsIn("{}", "it"),
  "a batch with a null in it": () => recordsIn("[{},null]", "it"),
  "a batch that is cut off": () => recordsIn("[{},{", "it"),
  "a list without items": () => listedIn({ conversations: [] }),
  "a list whose items are null": () => listedIn({ items: null, total: 0 }),
  "an item without an id": () => listedIn({ items: [{ uuid: "a" }] }),
  "a cursor that is an object": () => cursorIn({ cursor: {} }),
  "a project that has moved": () => projectsIn({ items: [{ gizmo: { id: "g-p-1" } }] }),
  "a list item in place of a record": () => checkRecord({ id: "a", mapping: null }, "a"),
  "a mapping that is a list": () => checkRecord({ conversation_id: "a", mapping: [] }, "a"),
  "another chat's record": () => checkRecord({ conversation_id: "b", mapping: {} }, "a"),
  "a page that does not say if it is the first": () => earlierPageOf({ messages: [], page_info: {} }),
  "an earlier page without a cursor": () => earlierPageOf({ messages: [], page_info: { has_previous_page: true } }),
  "a paged message without an id": () => earlierPageOf({ messages: [{}], page_info: { has_previous_page: false } }),
};
for (const [name, check] of Object.entries(refused)) {
  test(`${name} is a changed format`, () => assert.throws(check, { code: "format_changed" }));
}

test("new keys, a byte order mark and missing optional fields are no change", () => {
  assert.deepEqual(listedIn(objectIn('\uFEFF{"items":[{"id":"a","novel":1}],"novel":2}', "it")), [
    { id: "a", title: null, create_time: null, update_time: null, gizmo_id: null },
  ]);
  assert.doesNotThrow(() => checkRecord({ conversation_id: "a", mapping: { root: { message: null } }, novel: 1 }, "a"));
});

test("cursors are opaque, and null ends a list", () => {
  assert.deepEqual([{ cursor: "a+b==" }, { cursor: 0 }, { cursor: null }, {}].map(cursorIn), [
    "a+b==",
    "0",
    null,
    null,
  ]);
});

test("a time without a zone is UTC", () => {
  const times = [
    "2023-11-14T22:13:20.500000",
    "2023-11-14T22:13:20.5Z",
    "2023-11-14T23:13:20.5+01:00",
    1_700_000_000.5,
  ];
  assert.deepEqual(times.map(secondsOf), Array(4).fill(1_700_000_000.5));
  assert.deepEqual([null, "yesterday"].map(secondsOf), [null, null]);
});

test("each record of a batch keeps its own text", () => {
  const texts = [
    String.raw`{"a": 1.0, "b": "}\"{\\", "c": [{}, {"d": "\u00e9 é 😀"}]}`,
    "{ }",
    '{"big":1180591620717411303424}',
  ];
  const found = recordsIn(`\uFEFF[\r\n  ${texts.join(" ,\n")}]\n`, "it");
  assert.deepEqual(
    found,
    texts.map((text) => ({ text, record: JSON.parse(text) })),
  );
  assert.deepEqual(recordsIn("[]", "it"), []);
});
