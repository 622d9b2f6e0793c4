/** The reading half of a run: it lists the chats, skips those that are archived, and fetches the rest. */

import { isForbidden, isProblem, isServerFault, Problem } from "../problem.js";
import { Backend } from "../site/backend.js";
import { BatchRoute, CHATS_PER_REQUEST } from "../site/batch-route.js";
import { readChat } from "../site/chats.js";
import { compareRoutes, endsEarly } from "../site/completeness.js";
import { filesIn } from "../site/file-references.js";
import { listEverything } from "../site/listing.js";
import { hasRoom, PROJECTS } from "../store/bundle-layout.js";
import { readDueFiles, tieToMessage } from "./file-reader.js";
import { plan } from "./plan.js";

/** @import { Courier } from "../receiver/courier.js" */
/** @import { Account } from "../site/backend.js" */
/** @import { Chat } from "../site/chats.js" */
/** @import { Listed } from "../site/shapes.js" */
/** @import { SiteTab } from "../site/tab.js" */
/** @import { Clock } from "../store/worker-client.js" */
/** @import { Journal } from "./journal.js" */
/** @import { Batch, RunChoices } from "./state.js" */
/**
 * @typedef {object} ReadProgress
 * @property {"signing-in" | "listing" | "reading"} phase
 * @property {number} [listed]
 * @property {number} [slowedUntil] The end of a wait that the site asked for.
 * @property {number} [pacedUntil] The end of a wait that keeps us below the site's limit.
 */

const BATCH_CHATS = 100;
const BATCH_MS = 30 * 60_000;
// One failure means that a chat is broken. This many in a row mean that the site is.
const FAILURES_IN_A_ROW = 3;
// An account can have hundreds of renamed or moved chats, and reading them all singly would take hours.
const EARLY_ENDS_TO_CHECK = 50;
// The batch route's name among the things that the site has answered with 403.
const BATCH_ROUTE = "batch route";

/**
 * Whether the open batch should be delivered before a read that can start at `nextReadAt`.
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
  #batchRoute;
  /** @type {Set<Listed>} The chats that the batch route did not give in full, and that are still to be read. */
  #leftOver = new Set();
  #failuresInARow = 0;
  /** What the estimate is based on: the chats stored so far, and the time that their files took. */
  #timed = { chats: 0, fileMs: 0 };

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
    this.#backend = new Backend(tab, clock, signal, async (until) => {
      // The wait is recorded, so that it holds after a pause or a restart too.
      if (this.#state.account) await journal.record({ type: "told-to-wait", until });
      await this.#saveAllowance();
      await this.#sealIfDue(until);
      this.#report({ ...this.progress, slowedUntil: until });
    });
    this.#batchRoute = new BatchRoute(this.#backend);
  }

  get batchRouteStatus() {
    return this.#batchRoute.status;
  }

  /** The milliseconds that the remaining chats will take. The batch route is assumed to work until it does not. */
  get timeLeft() {
    const { left } = this.#state;
    const { reads, batches } = this.#backend.pacers;
    const singly = this.#batchRoute.isUsable ? this.#leftOver.size : left;
    // A few chats say too little about the others' files.
    const fileMs = this.#timed.chats < CHATS_PER_REQUEST ? 0 : (left * this.#timed.fileMs) / this.#timed.chats;
    const forBatches = batches.estimate(Math.ceil((left - singly) / CHATS_PER_REQUEST));
    return forBatches + reads.estimate(singly) + fileMs;
  }

  /**
   * @param {Courier} courier
   * @param {RunChoices} choices For a new run. A resumed one keeps its own.
   */
  async read(courier, choices) {
    this.#report({ phase: "signing-in" });
    const account = await this.#backend.signIn();
    const pinned = this.#state.account;
    if (pinned && (pinned.userId !== account.userId || pinned.workspaceId !== account.workspaceId)) {
      throw new Problem("workspace_changed");
    }
    if (!pinned) await this.#journal.record({ type: "started", id: crypto.randomUUID(), account, ...choices });
    await this.#restorePace();
    const slowedUntil = this.#state.notBefore;
    if (!this.#state.listingDone) {
      this.#report({ phase: "listing", listed: 0, slowedUntil });
      const at = this.#clock.now();
      const listing = await listEverything(this.#backend, (listed) => this.#report({ phase: "listing", listed }));
      await this.#journal.record({ type: "listed", ...listing, at, workspaces: await this.#backend.workspaces() });
    }
    await this.#plan(courier, account);

    this.#batchRoute = new BatchRoute(this.#backend);
    if (this.#state.batchRouteIsThin) this.#batchRoute.status = "thin";
    this.#leftOver.clear();
    this.#failuresInARow = 0;
    this.#report({ phase: "reading", slowedUntil });
    await this.#readDueFiles();
    await this.#readInBatches();
    await this.#readProjectFiles();
    // Single reads can take hours, so they come last.
    for (const listed of this.#state.queue()) await this.#readSingly(listed);
  }

  get #state() {
    return this.#journal.state;
  }

  /**
   * Each resume asks again, so an official export that was imported in the meantime shortens the run.
   * @param {Courier} courier
   * @param {Account} account
   */
  async #plan(courier, account) {
    const connection = await courier.connect();
    await this.#journal.record(await plan(this.#state, account, connection).finally(() => connection.line.close()));
  }

  async #readInBatches() {
    const route = this.#batchRoute;
    const queue = this.#state.queue();
    // The first chat is read by both routes, so a batch of one would save nothing.
    while (route.isUsable && queue.length > (route.status === "verified" ? 0 : 1)) {
      await this.#sealIfDue(this.#backend.pacers.batches.nextAt);
      const group = queue.splice(0, CHATS_PER_REQUEST);
      const found = await route.read(group).catch((error) => this.#batchRefused(error));
      for (const listed of group) if (!found.has(listed)) this.#leftOver.add(listed);
      if (route.status === "unverified") await this.#compareRoutes(found);
      if (route.status === "thin") break;
      for (const [listed, chat] of found) await this.#storeOrCheck(listed, chat);
      this.#report({ phase: "reading" });
    }
    this.#onChange();
  }

  /**
   * Records that end early are trusted once enough of them have proved whole, and never if one has not.
   * @param {Listed} listed
   * @param {Required<Chat>} fromBatch
   */
  async #storeOrCheck(listed, fromBatch) {
    const { same, thin } = this.#state.earlyEnds;
    if (!endsEarly(fromBatch.record) || same >= EARLY_ENDS_TO_CHECK) await this.#store(listed, fromBatch);
    else if (thin) this.#leftOver.add(listed);
    else {
      const result = await this.#readAndCompare(listed, fromBatch);
      if (result) await this.#journal.record({ type: "early-end-checked", result });
    }
  }

  /**
   * A 403 stops the run. If it comes again after the user has resumed, this account may not use the route at all.
   * @param {unknown} error
   * @returns {Promise<Map<Listed, Required<Chat>>>}
   */
  async #batchRefused(error) {
    if (!isForbidden(error) || (await this.#isFirstRefusal(BATCH_ROUTE))) throw error;
    this.#batchRoute.status = "missing";
    return new Map();
  }

  /**
   * Reads the longest of these chats by the single route too, and the next one if that settles nothing.
   * Each chat that is read this way is stored, and removed from `found`.
   * @param {Map<Listed, Required<Chat>>} found
   */
  async #compareRoutes(found) {
    const longestFirst = [...found].sort(([, one], [, other]) => other.messages.length - one.messages.length);
    for (const [listed, fromBatch] of longestFirst) {
      found.delete(listed);
      const result = await this.#readAndCompare(listed, fromBatch);
      if (result) {
        this.#batchRoute.status = result === "same" ? "verified" : "thin";
        if (result === "thin") await this.#journal.record({ type: "batch-route-thin" });
        return;
      }
    }
  }

  /**
   * Reads and stores the chat by the single route. Returns null if the two records cannot be compared.
   * @param {Listed} listed
   * @param {Required<Chat>} fromBatch
   */
  async #readAndCompare(listed, fromBatch) {
    const fromSingle = await this.#readSingly(listed);
    const result = fromSingle?.record && compareRoutes(fromBatch.record, fromSingle.record);
    return result === "same" || result === "thin" ? result : null;
  }

  /**
   * Stores the chat and returns it, or records why it could not be read.
   * @param {Listed} listed
   */
  async #readSingly(listed) {
    const { nextAt } = this.#backend.pacers.reads;
    await this.#sealIfDue(nextAt);
    this.#report({ ...this.progress, pacedUntil: nextAt });
    const chat = await readChat(this.#backend, listed)
      .finally(() => this.#saveAllowance())
      .catch((error) => this.#fail(listed.id, error));
    this.#leftOver.delete(listed);
    if (chat) {
      this.#failuresInARow = 0;
      await this.#store(listed, chat);
    }
    this.#report({ phase: "reading" });
    return chat;
  }

  /**
   * Records a failure that concerns only this chat, and throws any other.
   * @param {string} id
   * @param {unknown} error
   */
  async #fail(id, error) {
    // A 403 stops the run, but a chat that always gets one must not stop it every time.
    if (isForbidden(error) && (await this.#isFirstRefusal(id))) throw error;
    const problem = /** @type {Problem} */ (isForbidden(error) ? new Problem("gone") : error);
    const isExpected = isProblem(problem, "gone", "too_long");
    if (!isExpected && !isServerFault(error) && !isProblem(error, "format_changed")) throw error;
    await this.#journal.record({ type: "failed", id, reason: problem.message });
    this.#failuresInARow = isExpected ? 0 : this.#failuresInARow + 1;
    if (this.#failuresInARow >= FAILURES_IN_A_ROW && this.#state.left) throw error;
    return undefined;
  }

  /** @param {string} id */
  async #isFirstRefusal(id) {
    if (this.#state.refused.has(id)) return false;
    await this.#journal.record({ type: "refused", id });
    return true;
  }

  /**
   * @param {Listed} listed
   * @param {Chat} chat
   */
  async #store({ id }, { member, text, messages }) {
    await this.#sealIfDue(this.#clock.now());
    await this.#storeProjects();
    const { fileIds, sandboxFiles } = filesIn(id, messages);
    const files = this.#state.withFiles
      ? { fileIds: fileIds.filter((fileId) => !this.#state.filesFetched.has(fileId)), sandboxFiles }
      : { fileIds: [], filesSkipped: fileIds.length };
    if (!this.#state.withFiles) {
      // The archive can report a file as missing only if it knows of it.
      for (const [fileId, file] of Object.entries(sandboxFiles)) await tieToMessage(this.#journal, id, fileId, file);
    }
    const piece = await this.#journal.spool(member, text);
    await this.#journal.record({ type: "chat", piece, id, ...files, at: this.#clock.now() });
    const startedAt = this.#clock.now();
    await this.#readDueFiles();
    this.#timed.fileMs += this.#clock.now() - startedAt;
    this.#timed.chats++;
  }

  /** The list of projects is sent only along with something new, so that a run with nothing new sends nothing. */
  async #storeProjects() {
    while (this.#state.projects.length) {
      const piece = await this.#journal.spool(PROJECTS, JSON.stringify(this.#state.projects[0]));
      await this.#journal.record({ type: "project", piece });
    }
  }

  async #readProjectFiles() {
    for (const id of [...this.#state.projectsDue]) {
      await this.#storeProjects();
      await this.#journal.record({ type: "project-files", id });
      await this.#readDueFiles();
    }
  }

  #readDueFiles() {
    return readDueFiles(this.#journal, this.#backend, this.#signal, this.#onChange);
  }

  /** The site's limit outlasts a run, so what we have used of it is kept for each user. */
  get #allowanceKey() {
    return `read allowance ${this.#state.account?.userId}`;
  }

  async #saveAllowance() {
    if (this.#state.account)
      await chrome.storage.local.set({ [this.#allowanceKey]: this.#backend.pacers.reads.fullAt });
  }

  async #restorePace() {
    const { reads, batches, lists, files } = this.#backend.pacers;
    const { notBefore, gap, lastRequestAt } = this.#state;
    for (const pacer of [reads, batches, lists, files]) pacer.holdUntil(notBefore);
    const { [this.#allowanceKey]: fullAt } = await chrome.storage.local.get(this.#allowanceKey);
    if (typeof fullAt === "number") reads.fullAt = fullAt;
    else if (gap) reads.usedUpAt(lastRequestAt);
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
