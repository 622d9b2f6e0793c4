/**
 * Describes the structure of a page for a bug report, with one line for each element. It copies no text, and it copies
 * an attribute's value only if the value is part of the site's own vocabulary. Other values can hold titles and ids.
 */
// eslint-disable-next-line no-unused-vars -- health.py appends the call.
function outline() {
  const MAX_LINES = 300;
  const SKIPPED = "script, style, template, svg, nav, aside, code, .katex";
  const NAMED_BY_THE_SITE = /^(role|type|data-test-?id)$/;
  const STATE = /(^|:)(true|false|user|assistant|assistant-message|in_progress|complete|code-block|exclude)$/;

  /** @param {Attr} attribute */
  function describeAttribute({ name, value }) {
    if (name === "style") return "";
    if (name === "class") {
      const plain = value.split(/\s+/).filter((one) => /^(?!language-)[a-z][a-z-]+$/.test(one));
      return plain
        .slice(0, 4)
        .map((one) => `.${one}`)
        .join("");
    }
    const state = STATE.exec(value);
    if (state) return `[${name}${state[1] ? "$" : ""}="${state[0]}"]`;
    if (!NAMED_BY_THE_SITE.test(name) || !/^[\w-]+$/.test(value)) return `[${name}]`;
    return `[${name}="${value.replace(/[a-z]*\d[\w-]*/i, "…")}"]`;
  }

  /**
   * @param {Element} parent
   * @returns {string[]}
   */
  function linesBelow(parent) {
    const parts = [...parent.children].map((node) => {
      if (node.matches(SKIPPED) || (getComputedStyle(node).display === "none" && !node.matches("input"))) return "";
      const attributes = [...node.attributes].map(describeAttribute).join("");
      const below = linesBelow(node);
      if (!attributes && node.matches("div, span")) return below.join("\n");
      return [node.localName + attributes, ...below.map((line) => `  ${line}`)].join("\n");
    });
    return [...new Set(parts)].filter(Boolean).flatMap((part) => part.split("\n"));
  }

  // The end of the page has the latest answer and the message box.
  return linesBelow(document.body).slice(-MAX_LINES);
}
