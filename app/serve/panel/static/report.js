/** An import's report, as both a transfer and a dropped file show it. */

import { element, setCounts } from "./dom.js";
import { inert } from "./inert.js";

/** @import { Report } from "./api.js" */

const WARNINGS_SHOWN = 10;

/**
 * @param {Report} report
 * @param {string | null} [alreadyShown] A warning that is already shown elsewhere on the card.
 */
export function reportParts(
  { outcome, conversations, attachments, warnings, moreWarnings = 0, runId },
  alreadyShown = null,
) {
  const counts = Object.assign(element("dl"), { className: "counts" });
  const files = Object.entries(attachments).filter(([, number]) => number);
  const named = Object.fromEntries(files.map(([name, number]) => [`files ${name}`, number]));
  if (outcome !== "failed") setCounts(counts, { ...conversations, ...named });

  const shown = warnings.slice(0, WARNINGS_SHOWN);
  const messages = shown.map(({ message }) => message).filter((message) => message !== alreadyShown);
  const more = moreWarnings + warnings.length - shown.length;
  if (more) messages.push(`${more} more: see moorage runs ${runId.slice(0, 8)}`);
  const list = element("ul", ...messages.map((message) => element("li", inert(message))));
  return [counts, Object.assign(list, { className: "warnings" })];
}
