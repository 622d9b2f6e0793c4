/** The state of a run. Only events change it, so replaying the journal restores it. */

import { secondsOf } from "../site/shapes.js";

/** @import { Account } from "../site/backend.js" */
/** @import { Listed } from "../site/shapes.js" */
/** @import { Offer } from "../receiver/sender.js" */
/** @import { Piece } from "../store/bundle-layout.js" */
/**
 * @typedef {{type: "started", id: string, account: Account, withFiles: boolean}
 *   | {type: "listed", chats: Listed[], projects: object[], gaps: string[]}
 *   | {type: "planned", archived: string[]}
 *   | {type: "told-to-wait", until: number}
 *   | {type: "slowed", gap: number, at: number}
 *   | {type: "project", piece: Piece}
 *   | {type: "chat", piece: Piece, id: string, fileIds: string[], at: number}
 *   | {type: "file", piece: Piece, name: string}
 *   | {type: "file-missing", passing: boolean}
 *   | {type: "files-done", piece?: Piece}
 *   | {type: "failed", id: string, reason: string}
 *   | {type: "refused", id: string}
 *   | {type: "retry"}
 *   | {type: "sealed", offer: Offer}
 *   | {type: "offer-ended", offerId: string}
 *   | {type: "imported", unread: number}} RunEvent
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
  /** @type {Map<string, Listed>} Newest first. */
  listed = new Map();
  listingDone = false;
  /** @type {string[]} */
  gaps = [];
  /** @type {object[]} Those not yet put into a batch. */
  projects = [];
  /** @type {Set<string>} */
  archived = new Set();
  /** @type {Set<string>} */
  fetched = new Set();
  /** @type {Map<string, string>} */
  failed = new Map();
  /** @type {Set<string>} Chats that were refused although the session was good. */
  refused = new Set();
  /** @type {{id: string, fileIds: string[], names: Record<string, string>, allTried: boolean} | null} */
  filesDue = null;
  /** @type {Set<string>} */
  filesFetched = new Set();
  filesMissing = 0;
  imported = 0;
  unread = 0;
  notBefore = 0;
  /** The pace that reading has found, for the next Resume. */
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

  get finished() {
    return this.listingDone && !this.left && !this.filesDue && !this.open.pieces.length && !this.sealed.length;
  }

  /** @param {RunEvent} event */
  apply(event) {
    if ("piece" in event && event.piece) this.open.pieces.push(event.piece);
    switch (event.type) {
      case "started":
        Object.assign(this, { id: event.id, account: event.account, withFiles: event.withFiles });
        break;
      case "listed": {
        const chats = [...this.listed.values(), ...event.chats.filter(({ id }) => !this.listed.has(id))];
        const age = (/** @type {Listed} */ chat) => secondsOf(chat.update_time ?? chat.create_time) ?? 0;
        this.listed = new Map(chats.sort((one, other) => age(other) - age(one)).map((chat) => [chat.id, chat]));
        Object.assign(this, { listingDone: true, projects: [...event.projects], gaps: event.gaps });
        break;
      }
      case "planned":
        this.archived = new Set(event.archived);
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
      case "chat":
        this.fetched.add(event.id);
        this.lastRequestAt = event.at;
        this.open.records++;
        this.open.openedAt ??= event.at;
        if (event.fileIds.length)
          this.filesDue = { id: event.id, fileIds: [...event.fileIds], names: {}, allTried: true };
        else this.open.finished.push({ id: event.id, withFiles: this.withFiles });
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
      this.open.files++;
    } else if (event.type === "file-missing") {
      due.allTried &&= !event.passing;
      this.filesMissing++;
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
