/** Builds page content from text, never from HTML. The panel uses this file too. */

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no element #${id}.`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {...(string | Node)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, ...children) {
  const created = document.createElement(tag);
  created.append(...children);
  return created;
}

/**
 * Leaves equal text alone: setting it again would undo a selection, and make a screen reader repeat it.
 * @param {Element} target
 * @param {string} text
 */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/**
 * The second half of a double click, or a held key, would press whichever button has taken the first one's place.
 * @param {HTMLElement} container
 */
export function ignoreDoublePresses(container) {
  const ignore = (/** @type {Event} */ event) => {
    if (!(event.target instanceof HTMLButtonElement)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  container.addEventListener("click", (event) => event.detail > 1 && ignore(event), { capture: true });
  container.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event));
}

/**
 * Fills a description list with named numbers.
 * @param {Element} list
 * @param {Record<string, number>} counts
 */
export function setCounts(list, counts) {
  const entries = Object.entries(counts).map(([name, number]) => [name, number.toLocaleString("en")]);
  if (list.textContent === entries.flat().join("")) return;
  list.replaceChildren(...entries.map(([name, number]) => element("div", element("dt", name), element("dd", number))));
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
export function sizeText(bytes) {
  const step = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return step ? `${(bytes / 1000 ** step).toFixed(1)} ${["kB", "MB", "GB"][step - 1]}` : counted(bytes, "byte");
}
