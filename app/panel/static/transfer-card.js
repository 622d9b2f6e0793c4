/** One offer on the panel, from the question to the report. */

import { byId, counted, element, setCounts, setText, sizeText } from "./dom.js";

/** @import { Transfer } from "./api.js" */

const WARNINGS_SHOWN = 10;

export class TransferCard {
  #transfer;

  /**
   * @param {Transfer} transfer
   * @param {string} ownOrigin The origin of our own extension.
   * @param {(route: string, body: object) => void} act
   */
  constructor(transfer, ownOrigin, act) {
    const template = /** @type {HTMLTemplateElement} */ (byId("transfer"));
    this.root = /** @type {HTMLElement} */ (template.content.firstElementChild?.cloneNode(true));
    this.#transfer = transfer;
    this.#describe(ownOrigin);

    const id = transfer.offerId;
    const form = /** @type {HTMLFormElement} */ (this.#part("form"));
    form.account.value = transfer.proposedAccount ?? (transfer.otherAccounts.length ? "" : "personal");
    form.addEventListener("input", () => this.update(this.#transfer));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const choices = { restOfRun: form.restOfRun.checked, remember: form.remember.checked };
      act("offers/accept", { id, account: form.account.value, ...choices });
    });
    for (const name of ["reject", "cancel"]) this.#part(name).addEventListener("click", () => act("offers/reject", { id }));
  }

  /** @param {Transfer} transfer */
  update(transfer) {
    this.#transfer = transfer;
    const { state, report } = transfer;
    const underWay = ["receiving", "verifying", "staged"].includes(state);
    const warning = this.#labelWarning();
    const shown = {
      form: state === "offered",
      rest: transfer.partOfRun,
      remember: transfer.canRemember,
      "label-warning": Boolean(warning),
      bar: underWay,
      cancel: underWay,
      next: transfer.outcome === "complete",
    };
    for (const [name, visible] of Object.entries(shown)) this.#part(name).hidden = !visible;
    this.root.classList.toggle("waiting", state === "offered");
    setText(this.#part("label-warning"), warning);
    setText(this.#part("status"), statusOf(transfer));
    const received = transfer.committedOffset / transfer.bundle.file.byteLength;
    this.#part("bar").setAttribute("value", String(state === "staged" ? (transfer.importProgress ?? 0) : received));

    const { stored, unavailable } = report?.attachments ?? { stored: 0, unavailable: 0 };
    const files = stored || unavailable ? { "files stored": stored, "files unavailable": unavailable } : undefined;
    setCounts(this.#part("counts"), report && report.outcome !== "failed" ? { ...report.conversations, ...files } : {});
    if (report && !this.#part("warnings").hasChildNodes()) {
      const messages = report.warnings.map(({ message }) => message).filter((message) => message !== transfer.reason);
      const more = messages.length - WARNINGS_SHOWN;
      if (more > 0) messages.splice(WARNINGS_SHOWN, more, `${more} more: see moorage runs ${report.runId.slice(0, 8)}`);
      this.#part("warnings").append(...messages.map((message) => element("li", message)));
    }
  }

  /** @param {string} ownOrigin */
  #describe(ownOrigin) {
    const { bundle, origin, paired, sourceLink } = this.#transfer;
    const site = bundle.provider === "openai" ? "ChatGPT" : "Claude";
    const found = bundle.discovered.conversations;
    setText(this.#part("title"), found ? counted(found, `${site} conversation`) : `A ${site} export`);
    // The origin comes from the browser; the name is only what the sender claims.
    const claimed = `“${bundle.extractor.name}” ${bundle.extractor.version}`;
    const sender = origin === ownOrigin ? `The moorage extension (${origin})` : `${origin}, which calls itself ${claimed}`;
    setText(this.#part("sender"), paired ? `${sender}, in a remembered browser` : sender);
    setText(this.#part("file"), `${bundle.file.name}, ${sizeText(bundle.file.byteLength)}`);
    const source = bundle.sourceUrl ?? (bundle.extractor.source === "official_export" ? "An export file" : "Not stated");
    const link = Object.assign(element("a", source), { href: sourceLink, rel: "noreferrer", target: "_blank" });
    this.#part("source").append(sourceLink ? link : source);
  }

  #labelWarning() {
    const { proposedAccount, otherAccounts } = this.#transfer;
    const typed = /** @type {HTMLFormElement} */ (this.#part("form")).account.value.trim();
    if (proposedAccount && typed !== proposedAccount) return `This ChatGPT account was labelled “${proposedAccount}” last time.`;
    return otherAccounts.includes(typed) ? "That label was last used for another ChatGPT account or workspace." : "";
  }

  /** @param {string} name */
  #part(name) {
    return /** @type {HTMLElement} */ (this.root.querySelector(`[data-part="${name}"]`));
  }
}

/** @param {Transfer} transfer */
function statusOf({ state, connected, reason, outcome, account, setAsidePath }) {
  if (setAsidePath) return `${reason} The file is ${setAsidePath}`;
  if (outcome === "complete") return `Imported into the account “${account}”. ${reason ?? ""}`.trim();
  if (outcome) return `Not imported in full. ${reason}`;
  if (reason) return reason;
  if (state === "verifying") return "Checking that every byte arrived intact…";
  if (state === "staged") return "Verified. Importing…";
  if (!connected) return "The sender is not connected. This goes on when it is back.";
  return state === "receiving" ? "Receiving…" : "";
}
