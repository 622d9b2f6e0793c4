/** The state of a run. Only events change it, so replaying the journal restores it. */

import { filesOfProject } from "../site/file-references.js";
import { isWorthAnotherTry } from "../site/files.js";
import { secondsOf } from "../site/shapes.js";

/** @import { Account, Workspace } from "../site/backend.js" */
/** @import { SandboxFile } from "../site/file-references.js" */
/** @import { WhyMissing } from "../site/files.js" */
/** @import { Listed } from "../site/shapes.js" */
/** @import { Offer } from "../receiver/sender.js" */
/** @import { Piece } from "../store/bundle-layout.js" */
/**
 * @typedef {object} RunChoices
 * @property {boolean} withFiles
 * @property {"all" | "one"} [reread] Also read chats that are archived. "one" makes sure that there is an offer.
 *
 * A journal may come from an earlier version, which lacks the optional fields. Only version 0.1 wrote "slowed".
 * @typedef {({type: "started", id: string, account: Account} & RunChoices)
 *   | {type: "listed", chats: Listed[], projects: object[], gaps: string[], at?: number,
 *      workspaces?: Workspace[] | null}
 *   | {type: "planned", archived: string[], projects?: string[], confirmed?: boolean}
 *   | {type: "told-to-wait", until: number}
 *   | {type: "slowed", gap: number, at: number}
 *   | {type: "batch-route-thin"}
 *   | {type: "early-end-checked", result: "same" | "thin"}
 *   | {type: "project", piece: Piece}
 *   | {type: "project-files", id: string}
 *   | {type: "chat", piece: Piece, id: string, fileIds: string[], at: number,
 *      sandboxFiles?: Record<string, SandboxFile>, filesSkipped?: number}
 *   | {type: "file-link", piece: Piece}
 *   | {type: "file", piece: Piece, name: string}
 *   | {type: "file-missing", passing: boolean, why?: WhyMissing}
 *   | {type: "files-done", piece?: Piece}
 *   | {type: "failed", id: string, reason: string}
 *   | {type: "refused", id: string}
 *   | {type: "retry"}
 *   | {type: "sealed", offer: Offer}
 *   | {type: "offer-ended", offerId: string}
 *   | {type: "imported", unread: number}} RunEvent
 *
 * @typedef {object} FilesDue The files of one chat or project that are still to be fetched.
 * @property {string} id
 * @property {string[]} fileIds
 * @property {Record<string, SandboxFile>} sandboxFiles
 * @property {Record<string, string>} names
 * @property {boolean} allTried False if a file failed in a way that is worth another try.
 *
 * @typedef {object} Batch
 * @property {number} number
 * @property {Piece[]} pieces
 * @property {number} records
 * @property {{id: string, withFiles: boolean}[]} finished The chats that are complete once this batch is imported.
 * @property {number} files
 * @property {number} missingFiles
 * @property {number | null} openedAt
 */

export class RunState {
  id = "";
  /** @type {Account | null} */
  account = null;
  withFiles = false;
  /** @type {RunChoices["reread"]} */
  reread;
  /** @type {Workspace[] | null} */
  workspaces = null;
  /** @type {Map<string, Listed>} Newest first. */
  listed = new Map();
  listingDone = false;
  listedAt = 0;
  /** @type {string[]} */
  gaps = [];
  /** @type {object[]} Those not yet put into a batch. */
  projects = [];
  /** @type {Map<string, string[]>} The ids of each project's own files, for the projects that have any. */
  projectFiles = new Map();
  /** @type {Set<string>} The projects whose files this run has yet to fetch or, if it fetches none, to name to the archive. */
  projectsDue = new Set();
  /** @type {Set<string>} */
  #projectsDone = new Set();
  batchRouteIsThin = false;
  /** How the batch records that end early have compared with single reads. */
  earlyEnds = { same: 0, thin: 0 };
  /** @type {Set<string>} */
  archived = new Set();
  /** Whether the receiver said what is archived. If not, that comes from this browser's checkpoint. */
  archivedIsConfirmed = false;
  /** @type {Set<string>} */
  fetched = new Set();
  /** @type {Map<string, string>} */
  failed = new Map();
  /** @type {Set<string>} Chats that were refused although the session was good. */
  refused = new Set();
  /** @type {FilesDue | null} */
  filesDue = null;
  /** @type {Set<string>} */
  filesFetched = new Set();
  /** @type {Map<string, WhyMissing>} */
  filesMissing = new Map();
  /** The number of files in the fetched chats, in a run that does not fetch files. */
  filesSkipped = 0;
  imported = 0;
  unread = 0;
  notBefore = 0;
  /** The pace that version 0.1 had found, if it started this run. */
  gap = 0;
  lastRequestAt = 0;
  open = newBatch(1);
  /** @type {(Batch & {offer: Offer})[]} Waiting for their import, oldest first. */
  sealed = [];

  /** The chats still to be read, newest first. */
  queue() {
    return [...this.listed.values()].filter(
      ({ id }) => !this.archived.has(id) && !this.fetched.has(id) && !this.failed.has(id),
    );
  }

  get left() {
    return this.listed.size - this.archived.size - this.fetched.size - this.failed.size;
  }

  get allRead() {
    return this.listingDone && !this.left && !this.filesDue && !this.projectsDue.size;
  }

  /**
   * What the checkpoint compares to see whether a chat or a project's list of files has changed.
   * @param {string} id
   */
  versionOf(id) {
    return this.projectFiles.get(id)?.join() ?? this.listed.get(id)?.update_time ?? null;
  }

  /**
   * How the receiver is told whose chats these are.
   * @param {Account} account
   */
  extractionOf({ userId, workspaceId, email, workspaceName }) {
    // Without its cookie, the selected workspace is taken for the personal one until the site has named them all.
    const named = this.workspaces?.find(({ id }) => id === workspaceId)?.name;
    return { id: this.id, userId, workspaceId, email, workspaceName: named ?? workspaceName };
  }

  get finished() {
    return this.allRead && !this.open.pieces.length && !this.sealed.length;
  }

  /** False if something failed that another run may get. Files that have expired or are too large do not count. */
  get isComplete() {
    return !this.failed.size && !this.gaps.length && ![...this.filesMissing.values()].some(isWorthAnotherTry);
  }

  /** @param {RunEvent} event */
  apply(event) {
    if ("piece" in event && event.piece) this.open.pieces.push(event.piece);
    switch (event.type) {
      case "started":
        Object.assign(this, { id: event.id, account: event.account, withFiles: event.withFiles, reread: event.reread });
        break;
      case "listed": {
        const chats = [...this.listed.values(), ...event.chats.filter(({ id }) => !this.listed.has(id))];
        const age = (/** @type {Listed} */ chat) => secondsOf(chat.update_time ?? chat.create_time) ?? 0;
        this.listed = new Map(chats.sort((one, other) => age(other) - age(one)).map((chat) => [chat.id, chat]));
        Object.assign(this, { listingDone: true, projects: [...event.projects], gaps: event.gaps });
        Object.assign(this, { listedAt: event.at ?? 0, workspaces: event.workspaces ?? null });
        for (const { id, fileIds } of event.projects.map(filesOfProject)) {
          if (fileIds.length) this.projectFiles.set(id, fileIds);
        }
        break;
      }
      case "planned":
        this.archived = new Set(event.archived);
        this.archivedIsConfirmed = event.confirmed ?? false;
        this.projectsDue = new Set(event.projects?.filter((id) => !this.#projectsDone.has(id)));
        break;
      case "batch-route-thin":
        this.batchRouteIsThin = true;
        break;
      case "early-end-checked":
        this.earlyEnds[event.result]++;
        break;
      case "told-to-wait":
        this.notBefore = event.until;
        break;
      case "slowed":
        Object.assign(this, { gap: event.gap, lastRequestAt: event.at });
        break;
      case "project":
        this.projects.shift();
        break;
      case "project-files":
        if (this.withFiles) this.filesDue = newFilesDue(event.id, this.projectFiles.get(event.id) ?? []);
        else this.open.finished.push({ id: event.id, withFiles: false });
        this.projectsDue.delete(event.id);
        this.#projectsDone.add(event.id);
        break;
      case "chat":
        this.fetched.add(event.id);
        this.lastRequestAt = event.at;
        this.listedAt ||= event.at;
        this.open.records++;
        this.open.openedAt ??= event.at;
        this.filesSkipped += event.filesSkipped ?? 0;
        if (event.fileIds.length) this.filesDue = newFilesDue(event.id, event.fileIds, event.sandboxFiles);
        else this.open.finished.push({ id: event.id, withFiles: this.withFiles || event.filesSkipped === 0 });
        break;
      case "file":
      case "file-missing":
      case "files-done":
        this.#applyToFiles(event);
        break;
      case "failed":
        this.failed.set(event.id, event.reason);
        break;
      case "refused":
        this.refused.add(event.id);
        break;
      case "retry":
        this.failed.clear();
        this.refused.clear();
        this.listingDone &&= this.gaps.length === 0;
        break;
      case "sealed":
        this.sealed.push({ ...this.open, offer: event.offer });
        this.open = newBatch(this.open.number + 1);
        break;
      case "offer-ended":
        this.sealed[0].offer.offerId = event.offerId;
        break;
      case "imported":
        this.imported += this.sealed.shift()?.records ?? 0;
        this.unread += event.unread;
    }
  }

  /** @param {Extract<RunEvent, {type: "file" | "file-missing" | "files-done"}>} event */
  #applyToFiles(event) {
    const due = this.filesDue;
    if (!due) return;
    const fileId = due.fileIds.shift() ?? "";
    if (event.type === "file") {
      due.names[fileId] = event.name;
      this.filesFetched.add(fileId);
      this.filesMissing.delete(fileId);
      this.open.files++;
    } else if (event.type === "file-missing") {
      due.allTried &&= !event.passing;
      this.filesMissing.set(fileId, event.why ?? (event.passing ? "failed" : "gone"));
      this.open.missingFiles++;
    } else {
      this.open.finished.push({ id: due.id, withFiles: due.allTried });
      this.filesDue = null;
    }
  }
}

/**
 * @param {number} number
 * @returns {Batch}
 */
function newBatch(number) {
  return { number, pieces: [], records: 0, finished: [], files: 0, missingFiles: 0, openedAt: null };
}

/**
 * @param {string} id
 * @param {string[]} fileIds
 * @param {FilesDue["sandboxFiles"]} sandboxFiles
 * @returns {FilesDue}
 */
function newFilesDue(id, fileIds, sandboxFiles = {}) {
  return { id, fileIds: [...fileIds], sandboxFiles, names: {}, allTried: true };
}
