/** One offer on the panel, from the question to the report. */

import { byId, counted, element, setText, sizeText } from "./dom.js";
import { inert } from "./inert.js";
import { reportParts } from "./report.js";

/** @import { Transfer } from "./api.js" */

export class TransferCard {
  #transfer;
  #ownOrigin;

  /**
   * @param {Transfer} transfer
   * @param {string} ownOrigin The origin of our own extension.
   * @param {(route: string, body: object) => void} act
   */
  constructor(transfer, ownOrigin, act) {
    const template = /** @type {HTMLTemplateElement} */ (byId("transfer"));
    this.root = /** @type {HTMLElement} */ (template.content.firstElementChild?.cloneNode(true));
    this.#transfer = transfer;
    this.#ownOrigin = ownOrigin;
    this.#describeBundle();

    const id = transfer.offerId;
    const form = /** @type {HTMLFormElement} */ (this.#part("form"));
    form.account.value = transfer.proposedAccount ?? (transfer.otherAccounts.length ? "" : "personal");
    form.addEventListener("input", ({ target }) => {
      // Only a remembered browser can be always accepted.
      if (target === form.always) form.remember.checked ||= form.always.checked;
      if (target === form.remember) form.always.checked &&= form.remember.checked;
      this.update(this.#transfer);
    });
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const choices = {
        restOfRun: form.restOfRun.checked,
        remember: form.remember.checked,
        always: form.always.checked,
      };
      act("offers/accept", { id, account: form.account.value, ...choices });
    });
    for (const name of ["reject", "cancel"])
      this.#part(name).addEventListener("click", () => act("offers/reject", { id }));
  }

  /** @param {Transfer} transfer */
  update(transfer) {
    this.#transfer = transfer;
    const { state, report } = transfer;
    const inProgress = ["receiving", "verifying", "staged"].includes(state);
    const warning = this.#labelWarning();
    const problem = problemOf(transfer);
    const shown = {
      form: state === "offered",
      rest: transfer.partOfRun,
      remember: transfer.canRemember,
      always: transfer.canAlwaysAccept,
      owner: Boolean(transfer.accountName),
      "owner-term": Boolean(transfer.accountName),
      "label-warning": Boolean(warning),
      problem: Boolean(problem),
      bar: inProgress,
      cancel: inProgress,
      next: transfer.outcome === "complete",
    };
    for (const [name, visible] of Object.entries(shown)) this.#part(name).hidden = !visible;
    this.root.classList.toggle("waiting", state === "offered");
    setText(this.#part("label-warning"), warning);
    setText(this.#part("sender"), this.#sender());
    setText(this.#part("problem"), problem);
    setText(this.#part("status"), problem ? "" : statusOf(transfer, transfer.origin === this.#ownOrigin));
    const received = transfer.committedOffset / transfer.bundle.file.byteLength;
    this.#part("bar").setAttribute("value", String(state === "staged" ? (transfer.importProgress ?? 0) : received));

    if (report && !this.#part("report").hasChildNodes())
      this.#part("report").append(...reportParts(report, transfer.reason));
  }

  #describeBundle() {
    const { bundle, sourceLink, accountName } = this.#transfer;
    setText(this.#part("owner"), inert(accountName ?? ""));
    const site = bundle.provider === "openai" ? "ChatGPT" : "Claude";
    const found = bundle.discovered.conversations;
    setText(this.#part("title"), found ? counted(found, `${site} conversation`) : `A ${site} export`);
    setText(this.#part("file"), `${inert(bundle.file.name)}, ${sizeText(bundle.file.byteLength)}`);
    const source = inert(
      bundle.sourceUrl || (bundle.extractor.source === "official_export" ? "An export file" : "Not stated"),
    );
    const link = Object.assign(element("a", source), { href: sourceLink, rel: "noreferrer", target: "_blank" });
    this.#part("source").append(sourceLink ? link : source);
  }

  /** The origin comes from the browser. The name is only what the sender claims, so it comes last. */
  #sender() {
    const { bundle, origin, transport, paired } = this.#transfer;
    const where = paired ? " in a remembered browser" : "";
    if (origin === this.#ownOrigin) return `The moorage extension${where}`;
    const who = transport === "panel" ? "An extension working through this page" : origin;
    return `${who}${where}, which calls itself “${inert(`${bundle.extractor.name} ${bundle.extractor.version}`)}”`;
  }

  #labelWarning() {
    const { lastAccount, otherAccounts } = this.#transfer;
    const typed = /** @type {HTMLFormElement} */ (this.#part("form")).account.value.trim();
    if (lastAccount && typed !== lastAccount) return `This ChatGPT account was labelled “${lastAccount}” last time.`;
    return otherAccounts.includes(typed) ? "That label was last used for another ChatGPT account or workspace." : "";
  }

  /** @param {string} name */
  #part(name) {
    return /** @type {HTMLElement} */ (this.root.querySelector(`[data-part="${name}"]`));
  }
}

/** @param {Transfer} transfer */
function problemOf({ state, reason, outcome, report, setAsidePath }) {
  if (setAsidePath) return `${reason} The file is ${setAsidePath}`;
  if (report?.outcome === "failed") return `Nothing was imported. ${reason}`;
  if (outcome === "failed") return `Not imported in full. ${reason}`;
  return outcome || state === "rejected" || state === "cancelled" ? "" : (reason ?? "");
}

/**
 * @param {Transfer} transfer
 * @param {boolean} isOwn Whether it is from our own extension.
 */
function statusOf({ state, connected, reason, outcome, account, committedOffset, bundle, partOfRun }, isOwn) {
  if (outcome) return `Imported into the account “${account}”. ${reason ?? ""}`.trim();
  if (reason) return reason;
  if (state === "verifying") return "Checking that every byte arrived intact…";
  if (state === "staged") return "Verified. Importing…";
  const received =
    state === "receiving" ? `Received ${sizeText(committedOffset)} of ${sizeText(bundle.file.byteLength)}. ` : "";
  if (connected) return received.trim();
  if (!isOwn) return `${received}The sender is not connected; the transfer continues when it reconnects.`;
  const step = partOfRun ? "press Resume" : "choose the file again";
  return `${received}The extension is not connected. If its page was closed, open it and ${step}.`;
}
