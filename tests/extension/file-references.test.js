import assert from "node:assert/strict";
import { test } from "node:test";

import { filesIn } from "../../extension/site/file-references.js";

const answer = (id, text) => ({ id, author: { role: "assistant" }, content: { parts: [text] } });

test("files are found in parts, uploads, voice and plots, each once", () => {
  const parts = [
    "text",
    { asset_pointer: "sediment://file_1" },
    { audio_asset_pointer: { asset_pointer: "sediment://file_2" } },
  ];
  const metadata = {
    attachments: [{ id: "file_1" }],
    aggregate_result: { messages: [{ image_url: "file-service://file-3" }] },
  };
  const { fileIds } = filesIn("chat", [null, { content: { parts }, metadata }, { content: { parts: 7 } }]);
  assert.deepEqual(fileIds, ["file_1", "file_2", "file-3"]);
});

test("sandbox paths may be encoded, bracketed, or hold spaces, parentheses and percent signs", () => {
  const links = [
    "sandbox:/mnt/data/a%20b.csv",
    "<sandbox:/mnt/data/c d.csv>",
    "sandbox:/mnt/data/e (1).csv",
    "sandbox:/mnt/data/5%.csv",
  ];
  const text = `${links.map((link) => `([file](${link}))`).join(" ")} sandbox:/mnt/data/no-link.csv`;
  const paths = Object.values(filesIn("chat", [answer("m", text)]).sandboxFiles).map(({ path }) => path);
  assert.deepEqual(paths, ["/mnt/data/a b.csv", "/mnt/data/c d.csv", "/mnt/data/e (1).csv", "/mnt/data/5%.csv"]);
});

test("a sandbox file has one id for each chat and answer that links it", () => {
  const link = "[file](sandbox:/mnt/data/a.csv)";
  const messages = [answer("first", `${link} ${link}`), answer("second", link)];
  const ids = ["one", "one", "other"].flatMap((chat) => filesIn(chat, messages).fileIds);
  assert.deepEqual([ids.length, new Set(ids).size], [6, 4]);
});
