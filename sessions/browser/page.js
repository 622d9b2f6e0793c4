/**
 * Runs in a chat page, and knows it only by the selectors that it is given. It sets no timer that anything waits for,
 * since a hidden tab's timers are slowed.
 *
 * @typedef {Record<string, string[]>} Selectors
 * @typedef {{node: Element, role: string, id: string | null}} Turn
 * @typedef {object} Anchor How to find our turn.
 * @property {string | null} id
 * @property {string | null} digest A digest of our turn's text as the page showed it.
 * @property {string | null} prompt Null for another program's session, which has only `answersBefore`.
 * @property {{ids: string[], prompts: number, lastPromptDigest?: string} | null} before What the page held before the click.
 * @property {number} answersBefore
 * @property {boolean} justSent
 *
 * @param {Selectors} selectors
 * @param {string} operation
 * @param {any} argument
 */
// eslint-disable-next-line no-unused-vars -- page.py appends the call.
function inPage(selectors, operation, argument) {
  const all = (/** @type {string} */ name, /** @type {ParentNode} */ root = document) =>
    selectors[name]?.length ? [...root.querySelectorAll(selectors[name].join())] : [];
  const outermost = (/** @type {Element[]} */ nodes) =>
    nodes.filter((node) => !nodes.some((other) => other !== node && other.contains(node)));
  const isVisible = (/** @type {Element} */ node) => node.checkVisibility({ visibilityProperty: true });
  const isEnabled = (/** @type {Element} */ node) =>
    !node.matches('[disabled], [aria-disabled="true"], [data-disabled]:not([data-disabled="false"])') &&
    getComputedStyle(node).pointerEvents !== "none";
  const labelOf = (/** @type {Element} */ node) =>
    (node.textContent?.trim() || node.getAttribute("aria-label") || "").trim();
  const inATurn = (/** @type {Element} */ node) => node.closest(selectors.turn.join()) !== null;
  // The site shows a prompt as Markdown, so only its letters and digits are compared.
  const letters = (/** @type {string | null} */ text) => (text ?? "").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

  /**
   * The first usable control, by the order of the selectors. Nothing inside a turn is a control.
   * @param {{name: string, label?: string}} wanted
   */
  function control({ name, label = "" }) {
    const fits = (/** @type {Element} */ node) =>
      (!label || new RegExp(label, "i").test(labelOf(node))) && !inATurn(node) && isVisible(node) && isEnabled(node);
    for (const selector of selectors[name] ?? []) {
      const found = [...document.querySelectorAll(selector)].find(fits);
      if (found) return /** @type {HTMLElement} */ (found);
    }
    return null;
  }

  /** @returns {Turn[]} */
  function turns() {
    return outermost(all("turn")).map((node) => {
      const carrier = node.matches(selectors.turnId.join() || ":not(*)") ? node : all("turnId", node).at(-1);
      const id = carrier?.getAttribute("data-message-id") ?? carrier?.id.replace(/^response-/, "") ?? null;
      return { node, id, role: node.matches(selectors.user.join()) || all("user", node).length ? "user" : "assistant" };
    });
  }

  /** FNV-1a, so that the store need not hold other turns' text. */
  function digestOf(/** @type {Turn} */ { node }) {
    let hash = 0x811c9dc5;
    for (const letter of letters(node.textContent)) hash = Math.imul(hash ^ (letter.codePointAt(0) ?? 0), 0x01000193);
    return (hash >>> 0).toString(16);
  }

  /**
   * Words alone never decide, since a later prompt or another chat can have the same: the place has to fit too.
   * @param {Anchor} anchor
   * @param {Turn[]} shown
   */
  function ourTurn({ id, digest, prompt, before, justSent }, shown) {
    const users = shown.filter(({ role }) => role === "user");
    const byId = users.find((turn) => turn.id !== null && turn.id === id);
    if (byId || !before) return byId;
    // The site may show the prompt as Markdown, without list numbers, link targets and code languages.
    const rendered = prompt?.replace(/^\s*\d+[.)] |\]\([^)\s]*\)|```\w+/gm, "") ?? "";
    const saysIt = (/** @type {Turn} */ turn) =>
      digestOf(turn) === digest ||
      [prompt, rendered].some((text) => letters(turn.node.textContent).includes(letters(text)));
    // Right after our click, one new turn and an emptied composer are proof enough.
    const isOurs = (/** @type {Turn | undefined} */ turn) =>
      turn && (saysIt(turn) || (justSent && !composerText()?.trim()));

    if (before.ids.length) {
      // Counts cannot be trusted where old turns leave the page.
      const lastOld = shown.findIndex((turn) => turn.id === before.ids.at(-1));
      const allNew = justSent && !shown.some((turn) => before.ids.includes(turn.id ?? ""));
      const next = lastOld >= 0 || allNew ? shown.slice(lastOld + 1).find(({ role }) => role === "user") : undefined;
      return isOurs(next) ? next : undefined;
    }
    if (id !== null) return undefined;
    if (isOurs(users[before.prompts])) return users[before.prompts];
    // A reload can bring fewer or more old turns. Just after a click, it would be an old turn that fits.
    const fitting = users.filter((turn, at) => at > 0 && saysIt(turn) && digestOf(users[at - 1]) === before.lastPromptDigest);
    return digest && fitting.length === 1 ? fitting[0] : undefined;
  }

  /**
   * @param {Anchor} anchor
   * @param {Turn[]} [shown]
   * @returns {{user?: Turn, answer?: Turn, isLast?: boolean}}
   */
  function locate(anchor, shown = turns()) {
    if (anchor.prompt === null) {
      const answer = shown.filter((turn) => turn.role === "assistant" && textOf(turn).trim())[anchor.answersBefore];
      return {
        user: shown.findLast(({ role }) => role === "user"),
        answer,
        isLast: !answer || answer === shown.at(-1),
      };
    }
    const user = ourTurn(anchor, shown);
    if (!user) return {};
    const after = shown.slice(shown.indexOf(user) + 1);
    const next = after.findIndex(({ role }) => role === "user");
    return { user, answer: (next < 0 ? after : after.slice(0, next)).at(-1), isLast: next < 0 };
  }

  /** By the first selector that matches, since a looser one can match a wrapper with more in it. */
  function contentOf(/** @type {Turn} */ { node }) {
    const isReasoning = (/** @type {Element} */ block) =>
      selectors.reasoning.some((selector) => block.closest(selector));
    const found = selectors.content.map((selector) =>
      [...node.querySelectorAll(selector)].filter((block) => !isReasoning(block)),
    );
    return outermost(found.find((blocks) => blocks.length) ?? []);
  }

  const textOf = (/** @type {Turn} */ turn) =>
    contentOf(turn)
      .map((block) => block.textContent)
      .join("\n");
  // A code block has a Copy button of its own, and an answer can quote any markup.
  const ownOf = (/** @type {string} */ name, /** @type {Turn} */ turn) =>
    all(name, turn.node).filter((node) => !contentOf(turn).some((block) => block.contains(node)));

  function obstacle() {
    const says = (/** @type {string} */ name, /** @type {RegExp} */ words) =>
      all(name).some(
        (node) => isVisible(node) && !node.closest(selectors.content.join()) && words.test(node.textContent ?? ""),
      );
    if (says("dialog", /too many requests|requests too quickly|temporarily limited access/i)) return "rate-limited";
    if (control({ name: "login", label: "^(log in|sign in|sign up( for free)?)$" })) return "login-required";
    if (says("alert", /something went wrong|failed to generate|try again later/i)) return "fault";
    if (control({ name: "composer" }) || all("turn").length) return null;
    const body = document.body?.innerText ?? "";
    const challenged =
      /just a moment|attention required.*cloudflare/i.test(document.title) || all("challenge").length > 0;
    if (challenged || (body.length < 600 && /verify you are human|checking your browser/i.test(body)))
      return "bot-check";
    const asksToSignIn =
      body.length < 2000 && /\b(log in|sign in|sign up|welcome back|suspicious activity)\b/i.test(body);
    return asksToSignIn || /^https:\/\/(auth|accounts)\.|\/(auth|login)\b/.test(location.href)
      ? "login-required"
      : null;
  }

  function composerText() {
    const composer = control({ name: "composer" });
    return composer instanceof HTMLTextAreaElement ? composer.value : (composer?.innerText ?? null);
  }

  const copying = Reflect.get(window, Symbol.for("moorage.copy"));
  /** @type {Record<string, (argument: any) => unknown>} */
  const operations = {
    /** @param {Anchor | null} anchor */
    look(anchor) {
      const shown = turns();
      const { user, answer, isLast } = anchor ? locate(anchor, shown) : {};
      const lastUser = shown.findLast(({ role }) => role === "user");
      const stop = control({ name: "stop" }) ?? control({ name: "stopByText", label: "^stop$" });
      return {
        url: location.href,
        loaded: document.readyState === "complete" || performance.now() > 10_000,
        obstacle: obstacle(),
        composer: composerText(),
        hasStopButton: stop !== null,
        turns: shown.map(({ role, id }) => ({ role, id })),
        lastPromptDigest: lastUser && digestOf(lastUser),
        prompt: user ? { id: user.id, digest: digestOf(user), isLast } : null,
        answer: answer && {
          id: answer.id,
          text: textOf(answer),
          hasMedia: answer.node.querySelector("img, video") !== null,
          hasEndMarker: ownOf("end", answer).length > 0,
          stopped: all("stopped", answer.node).some(isVisible),
          busy: ownOf("busy", answer).some(isVisible),
        },
      };
    },

    /** @param {{name: string, label?: string}} wanted */
    find(wanted) {
      const node = control(wanted);
      if (!node) return null;
      node.scrollIntoView({ block: "nearest" });
      const { x, y, width, height } = node.getBoundingClientRect();
      const [checked, value] = [node.getAttribute("aria-checked") === "true", node.getAttribute("aria-valuenow")];
      return { x: x + width / 2, y: y + height / 2, label: labelOf(node), checked, value };
    },

    /** @param {string} name */
    focus: (name) => control({ name })?.focus(),

    selectComposer() {
      const composer = control({ name: "composer" });
      composer?.focus();
      if (composer instanceof HTMLTextAreaElement) composer.select();
      else if (composer) getSelection()?.selectAllChildren(composer);
    },

    /** @param {string} text */
    setComposer(text) {
      const composer = control({ name: "composer" });
      // TipTap keeps its editor on the element, and ignores changes that do not go through it.
      const editor = composer && Reflect.get(composer, "editor");
      if (editor?.commands) editor.commands.setContent({ type: "doc", content: text.split("\n").map(paragraph) });
      else if (composer instanceof HTMLTextAreaElement) composer.value = text;
      else if (composer) composer.textContent = text;
      composer?.dispatchEvent(new InputEvent("input", { bubbles: true }));
    },

    fileInput: () =>
      all("fileInput").find((input) => !/^(image\/[^,]*,?\s*)+$/.test(input.getAttribute("accept") ?? "")),

    /** @param {string[]} names */
    uploaded(names) {
      const chips = all("chip").filter((chip) => !inATurn(chip));
      const shown = chips.map((chip) => `${chip.textContent} ${chip.getAttribute("aria-label")}`).join();
      return (
        names.every((name) => shown.includes(name)) && !all("uploading").some((bar) => isVisible(bar) && !inATurn(bar))
      );
    },

    /** @param {Anchor} anchor */
    startCopy(anchor) {
      const { answer } = locate(anchor);
      const button = /** @type {HTMLElement | undefined} */ (answer && ownOf("copy", answer)[0]);
      if (!button || !navigator.clipboard) return false;
      copying?.end();
      const { clipboard } = navigator;
      const real = { writeText: clipboard.writeText, write: clipboard.write };
      // The timer gives the user their clipboard back if we are killed meanwhile.
      const timer = setTimeout(() => copy.end(), 5000);
      const copy = {
        text: /** @type {string | null} */ (null),
        end() {
          clearTimeout(timer);
          Object.assign(clipboard, real);
          Reflect.deleteProperty(window, Symbol.for("moorage.copy"));
        },
      };
      Reflect.set(window, Symbol.for("moorage.copy"), copy);
      clipboard.writeText = async (text) => void (copy.text = text);
      clipboard.write = async ([item]) => void (copy.text = await (await item.getType("text/plain")).text());
      button.click();
      return true;
    },
    copied: () => copying?.text ?? null,
    endCopy: () => copying?.end(),

    /** @param {Anchor} anchor */
    answerHtml(anchor) {
      const { answer } = locate(anchor);
      const blocks = answer ? contentOf(answer) : [];
      const images = answer && !blocks.length ? [...answer.node.querySelectorAll("img")] : [];
      return [...blocks, ...images].map((block) => `<div>${block.outerHTML}</div>`).join("");
    },

    matches: () =>
      Object.fromEntries(
        Object.entries(selectors).map(([name, list]) => [name, list.filter((one) => document.querySelector(one))]),
      ),
  };

  /** @param {string} text */
  function paragraph(text) {
    return { type: "paragraph", content: text ? [{ type: "text", text }] : [] };
  }

  return operations[operation](argument);
}
