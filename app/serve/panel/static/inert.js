/**
 * Replaces the control characters that can disguise text.
 * @param {string} text
 */
export function inert(text) {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
}
