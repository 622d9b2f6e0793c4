/**
 * Runs in a chat page, which it knows only through the selectors that it is given. Nothing here waits on a timer,
 * because Chrome slows the timers of a hidden tab.
 *
 * @typedef {object} Site One site's entries of selectors.toml.
 * @property {Record<string, string[]>} css
 * @property {Record<string, string>} text
 * @property {boolean} stableIds A message keeps the id that it is first shown with.
 *
 * @typedef {{node: Element, role: string, id: string | null}} Turn
 *
 * @typedef {object} Anchor How to find a session's turn.
 * @property {string | null} id The prompt's message id.
 * @property {string | null} digest A digest of the prompt as the page showed it.
 * @property {string | null} prompt Null for another program's session, which has only `answersBefore`.
 * @property {{ids: string[], prompts: number, lastPromptDigest: string | null} | null} before The page before the send.
 * @property {number} answersBefore
 * @property {boolean} justSent
 *
 * @param {Site} site
 * @param {string} operation
 * @param {any} argument
 */
// eslint-disable-next-line no-unused-vars -- page.py appends the call.
function inPage({ css, text: patterns, stableIds }, operation, argument) {
  const anyOf = (/** @type {string} */ name) => css[name]?.join() || ":not(*)";
  const all = (/** @type {string} */ name, /** @type {ParentNode} */ root = document) =>
    [...root.querySelectorAll(anyOf(name))].filter((node) => !node.closest(anyOf("ignored")));
  const outermost = (/** @type {Element[]} */ nodes) =>
    nodes.filter((node) => !nodes.some((other) => other !== node && other.contains(node)));
  const isEnabled = (/** @type {Element} */ node) =>
    !node.matches('[disabled], [aria-disabled="true"], [data-disabled]:not([data-disabled="false"])') &&
    getComputedStyle(node).pointerEvents !== "none";
  const inThread = (/** @type {Element} */ node) => node.closest(`${anyOf("turn")}, ${anyOf("exchange")}`) !== null;
  const innerText = (/** @type {Element} */ node) => (node instanceof HTMLElement ? node.innerText : "");
  // A site may render a prompt as Markdown, so only letters and digits are compared.
  const letters = (/** @type {string | null} */ text) => (text ?? "").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const withoutMarkup = (/** @type {string} */ prompt) => prompt.replace(/^\s*\d+[.)] |\]\([^)\s]*\)|```\w+/gm, "");

  /**
   * @param {Element} node
   * @returns {boolean}
   */
  function isVisible(node) {
    if (node.checkVisibility({ visibilityProperty: true })) return true;
    // Such a wrapper has no box of its own, although its children are shown.
    return (
      getComputedStyle(node).display === "contents" && node.parentElement !== null && isVisible(node.parentElement)
    );
  }

  /**
   * @param {Element} node
   * @param {string | undefined} pattern
   */
  function says(node, pattern) {
    if (!pattern) return true;
    const labels = [innerText(node), node.getAttribute("aria-label") ?? ""];
    return labels.some((label) => new RegExp(pattern, "im").test(label.trim()));
  }

  /**
   * The first usable control, in the order of the selectors. Nothing inside the thread counts as a control.
   * @param {string} name
   * @param {string} [label] A pattern for its text.
   */
  function control(name, label) {
    const isUsable = (/** @type {Element} */ node) =>
      !inThread(node) &&
      !node.closest(anyOf("ignored")) &&
      !(name === "send" && node.matches(anyOf("stop"))) &&
      isVisible(node) &&
      isEnabled(node) &&
      says(node, label || patterns[name]);
    for (const selector of css[name] ?? []) {
      const found = [...document.querySelectorAll(selector)].find(isUsable);
      if (found) return /** @type {HTMLElement} */ (found);
    }
    return null;
  }

  /** The id is the value of the attribute that the matching `turnId` selector names. */
  function idOf(/** @type {Element} */ node) {
    for (const selector of css.turnId) {
      const around = node.closest(selector);
      // An element that holds several messages does not identify one of them.
      const isOwn = around && (around === node || outermost(all("turn", around)).length === 1);
      const carrier = isOwn ? around : [...node.querySelectorAll(selector)].at(-1);
      const value = carrier?.getAttribute(/\[([\w-]+)[^[]*$/.exec(selector)?.[1] ?? "id")?.trim();
      if (value) return value.replace(/^.*\s|^response-/, "");
    }
    return null;
  }

  /** @returns {Turn[]} */
  function turns() {
    return outermost(all("turn").filter(isVisible)).map((node) => {
      const isPrompt = node.matches(anyOf("user")) || all("user", node).length > 0;
      return { node, id: idOf(node), role: isPrompt ? "user" : "assistant" };
    });
  }

  /** An FNV-1a digest, so that the store does not need the text of other turns. */
  function digestOf(/** @type {Turn} */ { node }) {
    let hash = 0x811c9dc5;
    for (const letter of letters(node.textContent)) hash = Math.imul(hash ^ (letter.codePointAt(0) ?? 0), 0x01000193);
    return (hash >>> 0).toString(16);
  }

  /**
   * The text alone never decides, because a later prompt or another chat can have the same text.
   * @param {Anchor} anchor
   * @param {Turn[]} shown
   */
  function findPrompt({ id, digest, prompt, before, justSent }, shown) {
    const prompts = shown.filter(({ role }) => role === "user");
    const byId = prompts.find((turn) => turn.id !== null && turn.id === id);
    if (byId || !before) return byId;
    const hasOurText = (/** @type {Turn} */ turn) =>
      digestOf(turn) === digest ||
      [prompt, withoutMarkup(prompt ?? "")].some((text) => letters(turn.node.textContent).includes(letters(text)));
    // Just after the click, a new prompt and an empty message box are enough.
    const isOurs = (/** @type {Turn | undefined} */ turn) =>
      turn && (hasOurText(turn) || (justSent && !composerText()?.trim()));

    if (before.ids.length) {
      // Counting does not work on a page that removes old turns.
      const lastOld = shown.findIndex((turn) => turn.id === before.ids.at(-1));
      const allNew = justSent && !shown.some((turn) => before.ids.includes(turn.id ?? ""));
      const next = lastOld >= 0 || allNew ? shown.slice(lastOld + 1).find(({ role }) => role === "user") : undefined;
      return isOurs(next) ? next : undefined;
    }
    if (id !== null && stableIds && prompts.some((turn) => turn.id !== null)) return undefined;
    if (isOurs(prompts[before.prompts])) return prompts[before.prompts];
    // A reload can show more or fewer old turns. Before the prompt has been seen once, only an old turn could match.
    const matching = prompts.filter(
      (turn, at) => at > 0 && hasOurText(turn) && digestOf(prompts[at - 1]) === before.lastPromptDigest,
    );
    return digest && matching.length === 1 ? matching[0] : undefined;
  }

  /**
   * @param {Anchor} anchor
   * @param {Turn[]} [shown]
   * @returns {{prompt?: Turn, answer?: Turn, isLast?: boolean}}
   */
  function locate(anchor, shown = turns()) {
    if (anchor.prompt === null) {
      const answer = shown.filter((turn) => turn.role === "assistant" && textOf(turn).trim())[anchor.answersBefore];
      const prompt = shown.findLast(({ role }) => role === "user");
      return { prompt, answer, isLast: !answer || answer === shown.at(-1) };
    }
    const prompt = findPrompt(anchor, shown);
    if (!prompt) return {};
    const after = shown.slice(shown.indexOf(prompt) + 1);
    const next = after.findIndex(({ role }) => role === "user");
    return { prompt, answer: (next < 0 ? after : after.slice(0, next)).at(-1), isLast: next < 0 };
  }

  /** Uses the first selector that matches, because a looser one can match a wrapper that holds more. */
  function contentOf(/** @type {Turn} */ { node }) {
    const found = css.content.map((selector) =>
      [...node.querySelectorAll(selector)].filter((block) => !block.closest(anyOf("reasoning"))),
    );
    return outermost(found.find((blocks) => blocks.length) ?? []);
  }

  const textOf = (/** @type {Turn} */ turn) =>
    contentOf(turn)
      .map((block) => block.textContent)
      .join("\n");

  /**
   * The elements that describe an answer, in the order of the selectors. They can be in it or around it, but not in
   * its text or in the prompt: a code block has its own Copy button, and so does a prompt.
   * @param {string} name
   * @param {Turn} answer
   */
  function marksOf(name, answer) {
    const scope = answer.node.closest(anyOf("exchange")) ?? answer.node;
    const excluded = [...contentOf(answer), ...all("user", scope)];
    return css[name]
      .flatMap((selector) => [scope.closest(selector) ?? [], ...scope.querySelectorAll(selector)].flat())
      .filter((node) => !excluded.some((block) => block.contains(node)))
      .filter((node) => scope.contains(node) || outermost(all("user", node)).length === 1);
  }

  const hasEnded = (/** @type {Turn} */ answer) => marksOf("end", answer).length > 0;

  /** On ChatGPT's page they lie beside the answer. */
  const generatedImages = (/** @type {Turn} */ { node }) =>
    /** @type {HTMLImageElement[]} */ (all("generatedImage", node.closest(anyOf("exchange")) ?? node));

  function obstacle() {
    const shows = (/** @type {string} */ name) =>
      all(name).some((node) => isVisible(node) && !node.closest(anyOf("content")) && says(node, patterns[name]));
    if (shows("rateLimit")) return "rate-limited";
    if (control("login")) return "login-required";
    if (shows("fault")) return "fault";
    if (all("turn").length) return null;
    // A long text is more likely a chat that the selectors do not match, and that quotes the notice.
    if (shows("notLoaded") && all("notLoaded").every((node) => innerText(node).length < 300)) return "rate-limited";
    if (control("composer")) return null;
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
    const composer = control("composer");
    return composer instanceof HTMLTextAreaElement ? composer.value : (composer?.innerText ?? null);
  }

  /** A copy of part of an answer without its toolbars, and with each code block as a plain `<pre>`. */
  function plainCopy(/** @type {Element} */ block) {
    const copy = /** @type {Element} */ (block.cloneNode(true));
    for (const node of copy.querySelectorAll(anyOf("notContent"))) node.remove();
    for (const wrapper of copy.querySelectorAll(anyOf("codeBlock"))) {
      const editor = wrapper.querySelector("[contenteditable]");
      const source = editor ?? wrapper.querySelector("pre code") ?? wrapper.querySelector("pre") ?? wrapper;
      // An editor has one element for each line, and no line breaks in its text.
      const lines = editor?.querySelector(":scope > div") ? [...editor.children] : [source];
      const language = wrapper.querySelector("[data-language]")?.getAttribute("data-language");
      const [pre, code] = [document.createElement("pre"), document.createElement("code")];
      code.className = language ? `language-${language}` : source.className;
      code.textContent = lines.map((line) => line.textContent).join("\n");
      pre.append(code);
      wrapper.replaceWith(pre);
    }
    return copy;
  }

  const copying = Reflect.get(window, Symbol.for("moorage.copy"));
  /** @type {Record<string, (argument: any) => unknown>} */
  const operations = {
    /** @param {Anchor | null} anchor */
    look(anchor) {
      const shown = turns();
      const { prompt, answer, isLast } = anchor ? locate(anchor, shown) : {};
      const [last, lastPrompt] = [shown.at(-1), shown.findLast(({ role }) => role === "user")];
      return {
        url: location.href,
        loaded: document.readyState === "complete" || performance.now() > 10_000,
        obstacle: obstacle(),
        composer: composerText(),
        hasStopButton: (control("stop") ?? control("stopByText")) !== null,
        turns: shown.map(({ role, id }) => ({ role, id })),
        lastPromptDigest: lastPrompt && digestOf(lastPrompt),
        endsWithAnswer: last?.role === "assistant" && (hasEnded(last) || marksOf("stopped", last).some(isVisible)),
        prompt: prompt && { id: prompt.id, digest: digestOf(prompt), isLast },
        answer: answer && {
          id: answer.id,
          text: textOf(answer),
          hasMedia: answer.node.querySelector("img, video") !== null || generatedImages(answer).some(({ src }) => src),
          hasEndMarker: hasEnded(answer),
          stopped: all("stopped", answer.node).some(isVisible),
          busy: marksOf("busy", answer).some(isVisible),
        },
      };
    },

    /**
     * Whether the page shows the start of a prompt anywhere. This needs no selector.
     * @param {string} prompt
     */
    showsText(prompt) {
      const shown = letters(([...document.querySelectorAll("main")].find(isVisible) ?? document.body).innerText);
      return [prompt, withoutMarkup(prompt)].some((text) => shown.includes(letters(text).slice(0, 40)));
    },

    /**
     * The prompt that led to an answer, if exactly one answer on the page starts in the same way.
     * @param {string} answer
     */
    promptBefore(answer) {
      const shown = turns();
      const starts = [answer, withoutMarkup(answer)].map((text) => letters(text).slice(0, 80)).filter(Boolean);
      const matching = shown.filter(
        (turn) => turn.role === "assistant" && starts.some((start) => letters(textOf(turn)).startsWith(start)),
      );
      const earlier = matching.length === 1 ? shown.slice(0, shown.indexOf(matching[0])) : [];
      const node = earlier.findLast(({ role }) => role === "user")?.node;
      const text = node?.matches(anyOf("promptText")) ? node : node?.querySelector(anyOf("promptText"));
      return text ? innerText(text).trim() : null;
    },

    /** @param {{name: string, label: string}} wanted */
    find({ name, label }) {
      const node = control(name, label);
      if (!node) return null;
      node.scrollIntoView({ block: "nearest" });
      const { x, y, width, height } = node.getBoundingClientRect();
      const [value, maximum] = ["aria-valuenow", "aria-valuemax"]
        .map((attribute) => parseInt(node.getAttribute(attribute) ?? ""))
        .map((number) => (Number.isNaN(number) ? null : number));
      const checked = node.matches('[aria-checked="true"], [aria-pressed="true"]');
      return { x: x + width / 2, y: y + height / 2, checked, value, maximum };
    },

    /**
     * Returns whether the control took the focus.
     * @param {string} name
     */
    focus(name) {
      const node = control(name);
      node?.focus();
      return node !== null && document.activeElement === node;
    },

    selectComposer() {
      const composer = control("composer");
      composer?.focus();
      if (composer instanceof HTMLTextAreaElement) composer.select();
      else if (composer) getSelection()?.selectAllChildren(composer);
    },

    /** @param {string} text */
    setComposer(text) {
      const composer = control("composer");
      // TipTap keeps its editor on the element, and ignores changes that do not go through it.
      const editor = composer && Reflect.get(composer, "editor");
      if (editor?.commands) editor.commands.setContent({ type: "doc", content: text.split("\n").map(paragraph) });
      else if (composer instanceof HTMLTextAreaElement) composer.value = text;
      else if (composer) composer.textContent = text;
      composer?.dispatchEvent(new InputEvent("input", { bubbles: true }));
    },

    fileInput() {
      const takesDocuments = (/** @type {Element} */ input) =>
        !/^((image|video)\/[^,]*,?\s*)+$/.test(input.getAttribute("accept") ?? "");
      const inputs = all("fileInput").filter((input) => input.parentElement && isVisible(input.parentElement));
      const candidates = inputs.length ? inputs : all("fileInput");
      return candidates.find((input) => !input.hasAttribute("accept")) ?? candidates.find(takesDocuments);
    },

    /** @param {string[]} names */
    uploaded(names) {
      const chips = all("chip").filter((chip) => !inThread(chip));
      const shown = chips.map((chip) => `${chip.textContent} ${chip.getAttribute("aria-label")}`).join();
      // ChatGPT shows "notes.txt" as "notes(1).txt" if it has seen the name before.
      const unnumbered = shown.replace(/ ?\(\d+\)(?=\.[^.\s]+(\s|,|$)|\s|,|$)/g, "");
      const isUploading = all("uploading").some((bar) => isVisible(bar) && !inThread(bar));
      return !isUploading && names.every((name) => shown.includes(name) || unnumbered.includes(name));
    },

    /** @param {Anchor} anchor */
    startCopy(anchor) {
      const { answer } = locate(anchor);
      const button = /** @type {HTMLElement | undefined} */ (answer && marksOf("copy", answer)[0]);
      if (!button || !navigator.clipboard) return false;
      copying?.end();
      const { clipboard } = navigator;
      const real = { writeText: clipboard.writeText, write: clipboard.write };
      // If moorage is killed meanwhile, the timer restores the clipboard.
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
      const blocks = answer ? contentOf(answer).map(plainCopy) : [];
      const images = answer && !blocks.length ? [...answer.node.querySelectorAll("img")] : [];
      return [...blocks, ...images].map((block) => `<div>${block.outerHTML}</div>`).join("");
    },

    /** @param {Anchor} anchor */
    imageSources(anchor) {
      const { answer } = locate(anchor);
      return [...new Set(answer ? generatedImages(answer).map((image) => image.src) : [])];
    },

    /** For each name, the selectors that match something in the open chat. */
    matches() {
      // A file input is always hidden, and a Copy button may be hidden until the mouse is over it.
      const isPresent = (/** @type {Element} */ node) =>
        !node.closest(anyOf("ignored")) && (node.matches("input") || node.checkVisibility() || isVisible(node));
      const matching = (/** @type {string[]} */ list) =>
        list.filter((selector) => [...document.querySelectorAll(selector)].some(isPresent));
      return Object.fromEntries(Object.entries(css).map(([name, list]) => [name, matching(list)]));
    },
  };

  /** @param {string} text */
  function paragraph(text) {
    return { type: "paragraph", content: text ? [{ type: "text", text }] : [] };
  }

  return operations[operation](argument);
}
