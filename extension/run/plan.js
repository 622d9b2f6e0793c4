/** Decides which of the listed chats and projects a run has to read. */

import { askWhatIsWanted } from "../receiver/inventory.js";
import { secondsOf } from "../site/shapes.js";
import { pastCheckpoint } from "./checkpoint.js";

/** @import { Connection } from "../receiver/connection.js" */
/** @import { Account } from "../site/backend.js" */
/** @import { RunEvent, RunState } from "./state.js" */

/**
 * @param {RunState} state
 * @param {Account} account
 * @param {Connection} connection
 * @returns {Promise<RunEvent>}
 */
export async function plan(state, account, connection) {
  const { listed, fetched, failed, withFiles, reread } = state;
  const chats = [...listed.values()];
  const projects = [...state.projectFiles.keys()];
  const answer = await askWhatIsWanted(connection, {
    items: chats.map(({ id, update_time }) => ({ id, updatedAt: secondsOf(update_time) })),
    projects: projects.map((id) => ({ id, updatedAt: 0 })),
    files: withFiles,
    extraction: state.extractionOf(account),
    listedAt: Math.floor(state.listedAt || Date.now()),
    complete: !state.gaps.length,
    otherWorkspaces: state.workspaces?.filter(({ id }) => id !== account.workspaceId) ?? null,
  });
  const wanted = answer ?? (await pastCheckpoint(connection.receiverId, account, chats, withFiles));
  const unread = chats.map(({ id }) => id).filter((id) => !fetched.has(id) && !failed.has(id));
  const archived = reread === "all" ? [] : unread.filter((id) => !wanted.has(id));
  if (reread === "one" && !fetched.size && archived.length === unread.length) archived.shift();

  // Only the checkpoint knows whether a project has gained a file, and only the receiver whether it has lost one.
  const versions = projects.map((id) => ({ id, update_time: state.versionOf(id) }));
  const changed = await pastCheckpoint(connection.receiverId, account, versions, withFiles);
  return {
    type: "planned",
    archived,
    projects: projects.filter((id) => reread === "all" || changed.has(id) || wanted.has(id)),
    confirmed: answer !== null,
  };
}
