/** Fetches the files that a run is due to copy for one chat or project, and adds them to the open batch. */

import { fetchFile, isWorthAnotherTry } from "../site/files.js";
import { FILES_TRIED, hasRoom, LIBRARY } from "../store/bundle-layout.js";

/** @import { Backend } from "../site/backend.js" */
/** @import { SandboxFile } from "../site/file-references.js" */
/** @import { Journal } from "./journal.js" */

/**
 * @param {Journal} journal
 * @param {Backend} backend
 * @param {AbortSignal} signal
 * @param {() => void} onFile
 */
export async function readDueFiles(journal, backend, signal, onFile) {
  const { filesDue: due, listed, projectFiles } = journal.state;
  if (!due) return;
  const owner = projectFiles.has(due.id)
    ? { projectId: due.id }
    : { chatId: due.id, projectId: listed.get(due.id)?.gizmo_id };
  while (due.fileIds.length) {
    const [fileId] = due.fileIds;
    const sandbox = due.sandboxFiles[fileId];
    if (sandbox) await tieToMessage(journal, due.id, fileId, sandbox);
    const file = await fetchFile(backend, fileId, { ...owner, sandbox }, signal);
    if (file.bytes) {
      if (!hasRoom(journal.state.open.pieces, file.bytes.length)) await journal.seal();
      await journal.record({ type: "file", piece: await journal.spool(`${fileId}.dat`, file.bytes), name: file.name });
    } else {
      const { why } = file;
      await journal.record({ type: "file-missing", passing: isWorthAnotherTry(why), why });
    }
    onFile();
  }
  const row = JSON.stringify({ conversation_id: due.allTried ? due.id : null, names: due.names });
  await journal.record({ type: "files-done", piece: await journal.spool(FILES_TRIED, row) });
}

/**
 * A chat's record has no id for a sandbox file, so a row like those of an export's library says where it belongs.
 * @param {Journal} journal
 * @param {string} chatId
 * @param {string} fileId
 * @param {SandboxFile} file
 */
export async function tieToMessage(journal, chatId, fileId, { messageId, path }) {
  const row = {
    file_id: fileId,
    file_name: path.split("/").at(-1),
    origination_thread_id: chatId,
    origination_message_id: messageId,
  };
  await journal.record({ type: "file-link", piece: await journal.spool(LIBRARY, JSON.stringify(row)) });
}
