/** The extension's errors. Each message says what happened and what to do next. */

const ADVICE = {
  permission_denied:
    "Chrome did not give access to chatgpt.com, so nothing was read. Try again, and choose Allow. To allow chatgpt.com without its file hosts, untick “Also fetch…” first.",
  session_expired: "You are not signed in to ChatGPT, or the session has expired. Sign in there, then try again.",
  bot_check: "ChatGPT wants to check that you are human. Open ChatGPT, complete the check, then try again.",
  unavailable: "ChatGPT is not answering, or is refusing more requests for now.",
  format_changed:
    "ChatGPT answered in a format that this version does not recognise. " +
    "Update moorage; if that does not help, use “Check my account” below and report the result.",
  workspace_changed: "ChatGPT's account or workspace has changed since this run began. Switch back, then press Resume.",
  tab_unusable: "No ChatGPT tab responded. Open chatgpt.com, check that it loads, then try again.",
  gone: "It was deleted, or this account may not open it.",
  too_long: "ChatGPT says that it is too long to send. An official export includes it.",
  bad_address: "The receiver address should look like http://127.0.0.1:7733. Copy it from what “moorage serve” prints.",
  panel_address: "That is the address of moorage's panel. Enter the receiver address instead.",
  code_needed: "Enter the six-digit pairing code that “moorage serve” shows.",
  receiver_down: "The receiver is not running at that address. Start it with “moorage serve”, and check the address.",
  receiver_busy: "The receiver is busy, or the connection to it was lost. Try again in a moment.",
  archive_unavailable: "moorage could not check its archive.",
  other_program: "Another program answers at that address, not moorage. Check the address that “moorage serve” prints.",
  other_receiver:
    "The program at that address is not the receiver that this browser knows, so nothing was sent. " +
    "If you have set moorage up again, press “Forget this receiver” and enter its code.",
  wrong_code: "The pairing code is wrong. Enter the one that “moorage serve” shows now; it changes at each start.",
  revoked:
    "This browser's pairing was revoked in moorage. Enter the pairing code that “moorage serve” shows to continue.",
  receiver_too_old: "The receiver is too old for this extension. Update moorage, and start “moorage serve” again.",
  extension_too_old:
    "This extension is too old for the receiver. Update it on chrome://extensions; " +
    "if you loaded it unpacked, run “moorage extension” first.",
  declined: "moorage did not accept the transfer.",
  not_imported: "moorage could not import the transfer. Nothing is lost; you can try again.",
  not_an_export:
    "That file is not a ChatGPT or Claude export. Choose the ZIP that you were sent, or its conversations.json. " +
    "For any other export, drop the file on moorage's panel, or use “moorage import FILE”.",
  too_large: "That file is larger than the limit of 4 GiB. Import it directly with “moorage import FILE”.",
  file_changed: "The file was changed or removed while it was being sent. Choose it again.",
  storage_full: "The browser has no room left for what was read. Free some disk space, then press Resume.",
  already_open: "moorage is open in another tab. Use that one, or close it and reload this page.",
  unexpected:
    "Something unexpected went wrong. What was read is kept; reload this page to continue, and please report this.",
};

/** @typedef {keyof typeof ADVICE} ProblemCode */

export class Problem extends Error {
  /**
   * @param {ProblemCode} code
   * @param {string} [detail] A further sentence.
   * @param {number} [status] The HTTP status behind it; 0 if there was no answer at all.
   */
  constructor(code, detail = "", status) {
    super(`${ADVICE[code]} ${detail}`.trim());
    this.code = code;
    this.detail = detail;
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @returns {Problem}
 */
export function asProblem(error) {
  if (error instanceof Problem) return error;
  if (error instanceof Error && error.name === "QuotaExceededError") return new Problem("storage_full");
  console.error(error);
  return new Problem("unexpected", `(${error})`);
}

/**
 * A 403 that came although the session had just been read again.
 * @param {unknown} error
 */
export function isForbidden(error) {
  return isProblem(error, "session_expired") && error.status === 403;
}

/**
 * The site is up, but this request fails.
 * @param {unknown} error
 */
export function isServerFault(error) {
  return isProblem(error, "unavailable") && (error.status ?? 0) >= 500;
}

/**
 * @param {unknown} error
 * @param {...ProblemCode} codes
 * @returns {error is Problem}
 */
export function isProblem(error, ...codes) {
  return error instanceof Problem && codes.includes(error.code);
}
