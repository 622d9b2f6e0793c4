/** The reading half of a run: list, leave out what is archived, and fetch the rest into batches. */

import { isForbidden, isProblem, isServerFault, Problem } from "../problem.js";
import { askWhatIsWanted } from "../receiver/connection.js";
import { Backend } from "../site/backend.js";
import { readChat } from "../site/chats.js";
import { fetchFile } from "../site/files.js";
import { listEverything } from "../site/listing.js";
import { secondsOf } from "../site/shapes.js";
import { FILES_TRIED, hasRoom, PROJECTS } from "../store/bundle-layout.js";
import { pastCheckpoint } from "./checkpoint.js";

/** @import { Courier } from "../receiver/courier.js" */
/** @import { Listed } from "../site/shapes.js" */
/** @import { SiteTab } from "../site/tab.js" */
/** @import { Clock } from "../store/worker-client.js" */
/** @import { Journal } from "./journal.js" */
/** @import { Batch } from "./state.js" */
/** @typedef {{phase: "signing-in" | "listing" | "reading", listed?: number, slowedUntil?: number}} ReadProgress */

const BATCH_CHATS = 100;
const BATCH_MS = 30 * 60_000;
// One broken chat is that chat's fault. This many in a row are the site's.
const FAILURES_IN_A_ROW = 3;

/**
 * Whether the open batch should go out before a read that can start at `nextReadAt`.
 * @param {Batch} batch
 * @param {number} nextReadAt
 */
export function isDue({ records, openedAt, pieces }, nextReadAt) {
  return records >= BATCH_CHATS || !hasRoom(pieces, 0) || (openedAt !== null && nextReadAt - openedAt >= BATCH_MS);
}

export class Reader {
  /** @type {ReadProgress} */
  progress = { phase: "signing-in" };
  #journal;
  #clock;
  #signal;
  #onChange;
  #backend;

  /**
   * @param {Journal} journal
   * @param {SiteTab} tab
   * @param {Clock} clock
   * @param {AbortSignal} signal
   * @param {() => void} onChange
   */
  constructor(journal, tab, clock, signal, onChange) {
    this.#journal = journal;
    this.#clock = clock;
    this.#signal = signal;
    this.#onChange = onChange;
    this.#backend = new Backend(tab, clock, signal, async (until, siteSaidSo) => {
      // What the site asked for holds after a restart too. Our own back-off yields to the user's Resume.
      if (this.#state.account) {
        if (siteSaidSo) await journal.record({ type: "told-to-wait", until });
        await journal.record({ type: "slowed", gap: this.#backend.chatPacer.gap, at: clock.now() });
      }
      await this.#sealIfDue(until);
      this.#report({ ...this.progress, slowedUntil: until });
    });
    this.#backend.chatPacer.takeOver(this.#state.gap, this.#state.lastRequestAt);
  }

  get timeLeft() {
    return this.#backend.chatPacer.estimate(this.#state.left);
  }

  /**
   * @param {Courier} courier
   * @param {boolean} withFiles For a new run; a resumed one keeps its choice.
   */
  async read(courier, withFiles) {
    this.#report({ phase: "signing-in" });
    const account = await this.#backend.signIn();
    const pinned = this.#state.account;
    if (pinned && (pinned.userId !== account.userId || pinned.workspaceId !== account.workspaceId)) {
      throw new Problem("workspace_changed");
    }
    if (!pinned) await this.#journal.record({ type: "started", id: crypto.randomUUID(), account, withFiles });
    if (!this.#state.listingDone) {
      this.#backend.otherPacer.nextAt = this.#state.notBefore;
      this.#report({ phase: "listing", listed: 0 });
      const listing = await listEverything(this.#backend, (listed) => this.#report({ phase: "listing", listed }));
      await this.#journal.record({ type: "listed", ...listing });
    }
    await this.#plan(courier, account);

    this.#backend.chatPacer.nextAt = Math.max(this.#backend.chatPacer.nextAt, this.#state.notBefore);
    this.#report({ phase: "reading", slowedUntil: this.#backend.chatPacer.nextAt });
    await this.#fetchFiles();
    let failuresInARow = 0;
    for (const chat of this.#state.queue()) {
      await this.#sealIfDue(this.#backend.chatPacer.nextAt);
      const failure = await this.#fetch(chat);
      failuresInARow = failure && failure.code !== "gone" ? failuresInARow + 1 : 0;
      if (failure && failuresInARow >= FAILURES_IN_A_ROW) throw failure;
      this.#report({ phase: "reading" });
    }
  }

  get #state() {
    return this.#journal.state;
  }

  /**
   * It is asked anew on each resume, so an official export that was imported meanwhile shortens the run.
   * @param {Courier} courier
   * @param {import("../site/backend.js").Account} account
   */
  async #plan(courier, account) {
    const { listed, fetched, failed, withFiles } = this.#state;
    const open = [...listed.values()].filter(({ id }) => !fetched.has(id) && !failed.has(id));
    const { line, paired, receiverId } = await courier.connect();
    try {
      const items = open.map(({ id, update_time }) => ({ id, updatedAt: secondsOf(update_time) }));
      const wanted = await (paired
        ? askWhatIsWanted(line, items, withFiles)
        : pastCheckpoint(receiverId, account, open, withFiles));
      await this.#journal.record({
        type: "planned",
        archived: open.map(({ id }) => id).filter((id) => !wanted.has(id)),
      });
    } finally {
      line.close();
    }
  }

  /**
   * @param {Listed} listed
   * @returns {Promise<Problem | undefined>} What went wrong with this chat alone.
   */
  async #fetch(listed) {
    const { id } = listed;
    let chat;
    try {
      chat = await readChat(this.#backend, listed);
    } catch (error) {
      const forbidden = isForbidden(error);
      const itsOwn = isProblem(error, "gone", "format_changed") || isServerFault(error);
      // A 403 stops the run, but the same chat's second one must not stop it for ever.
      if (forbidden && !this.#state.refused.has(id)) await this.#journal.record({ type: "refused", id });
      else if (forbidden || itsOwn)
        return this.#fail(id, forbidden ? new Problem("gone") : /** @type {Problem} */ (error));
      throw error;
    }
    // The projects' names go with the first chat, so that a run with nothing new sends nothing.
    while (this.#state.projects.length) {
      await this.#journal.record({
        type: "project",
        piece: await this.#journal.spool(PROJECTS, JSON.stringify(this.#state.projects[0])),
      });
    }
    const fileIds = this.#state.withFiles ? chat.fileIds.filter((fileId) => !this.#state.filesFetched.has(fileId)) : [];
    const piece = await this.#journal.spool(chat.member, chat.text);
    await this.#journal.record({ type: "chat", piece, id, fileIds, at: this.#clock.now() });
    await this.#fetchFiles();
    return undefined;
  }

  /**
   * @param {string} id
   * @param {Problem} problem
   */
  async #fail(id, problem) {
    await this.#journal.record({ type: "failed", id, reason: problem.message });
    return problem;
  }

  async #fetchFiles() {
    const due = this.#state.filesDue;
    const chat = due && this.#state.listed.get(due.id);
    if (!due || !chat) return;
    while (due.fileIds.length) {
      const [fileId] = due.fileIds;
      const file = await fetchFile(this.#backend, fileId, chat, this.#signal);
      if (file.bytes) {
        if (!hasRoom(this.#state.open.pieces, file.bytes.length)) await this.#journal.seal();
        await this.#journal.record({
          type: "file",
          piece: await this.#journal.spool(`${fileId}.dat`, file.bytes),
          name: file.name,
        });
      } else {
        await this.#journal.record({ type: "file-missing", passing: file.passing });
      }
      this.#onChange();
    }
    const row = JSON.stringify({ conversation_id: due.allTried ? due.id : null, names: due.names });
    await this.#journal.record({ type: "files-done", piece: await this.#journal.spool(FILES_TRIED, row) });
  }

  /** @param {number} nextReadAt */
  async #sealIfDue(nextReadAt) {
    if (this.#state.filesDue || !isDue(this.#state.open, Math.max(nextReadAt, this.#clock.now()))) return;
    await this.#journal.seal();
    this.#onChange();
  }

  /** @param {ReadProgress} progress */
  #report(progress) {
    this.progress = progress;
    this.#onChange();
  }
}
