/**
 * Without the controls that can make text read as something else.
 * @param {string} text
 */
export function inert(text) {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, "\ufffd");
}
