/**
 * The only code that runs in the ChatGPT tab, and the only code that sees the token. It lives in the extension's
 * isolated world there, which the page's own scripts cannot read, and no result holds it.
 */

/**
 * @typedef {object} Job
 * @property {string} id A second call with the same id waits for the first and sends no request.
 * @property {"session" | "text" | "bytes" | "slice" | "ping"} kind
 * @property {number} expires A tab that thaws must not run jobs that were given up long ago.
 * @property {string} [path]
 * @property {string} [body] JSON, which makes the request a POST.
 * @property {number} [offset]
 * @property {{userId: string, cookie: string, accountId: string}} [pinned]
 *
 * @typedef {object} Answer
 * @property {"answered" | "signed-out" | "switched" | "not-here"} outcome
 * @property {number} status 0 if the request failed.
 * @property {boolean} [isPage] The body is HTML.
 * @property {string} [retryAfter]
 * @property {string} [text] Missing if the body is not UTF-8.
 * @property {number} [size]
 * @property {{userId: string, accountId: string, email: string, cookie: string, renewed: boolean}} [session]
 */

/**
 * Chrome sends this function's source to the tab, so it can use nothing outside itself.
 * @param {Job} job
 * @returns {Promise<Answer>}
 */
export async function inTab(job) {
  /** @type {{token?: string, userId?: string, jobId?: string, answer?: Promise<Answer>, bytes?: Uint8Array}} */
  const state = Reflect.get(globalThis, "moorage") ?? {};
  Reflect.set(globalThis, "moorage", state);
  const workspaceCookie = () => /(?:^|; )_account=([^;]*)/.exec(document.cookie)?.[1] ?? "";

  /**
   * @param {string} path
   * @param {Record<string, string>} headers
   * @param {string} [body]
   * @returns {Promise<[Answer, Uint8Array]>}
   */
  async function request(path, headers, body) {
    const url = new URL(path, location.origin);
    if (url.origin !== location.origin) throw new Error("The token goes to no other host.");
    const post = body && { method: "POST", body, headers: { ...headers, "Content-Type": "application/json" } };
    const response = await fetch(url, { headers, cache: "no-store", ...post });
    const bytes = new Uint8Array(await response.arrayBuffer());
    const isPage = /html/.test(response.headers.get("content-type") ?? "");
    return [
      { outcome: "answered", status: response.status, isPage, retryAfter: response.headers.get("retry-after") ?? "" },
      bytes,
    ];
  }

  /** @returns {Promise<Answer>} */
  async function readSession() {
    const [answer, bytes] = await request("/api/auth/session", {});
    if (answer.status !== 200 || answer.isPage) return answer;
    const { accessToken, user, account } = JSON.parse(new TextDecoder().decode(bytes)) ?? {};
    const renewed = accessToken !== state.token;
    Object.assign(state, { token: accessToken, userId: user?.id });
    if (!accessToken) return { outcome: "signed-out", status: 200 };
    const session = { userId: user?.id ?? "", accountId: account?.id ?? "", email: user?.email ?? "" };
    return { ...answer, session: { ...session, cookie: workspaceCookie(), renewed } };
  }

  /** @returns {Promise<Answer>} */
  async function runJob() {
    if (job.kind === "session") return readSession();
    if (job.kind === "slice") {
      if (!state.bytes) return { outcome: "answered", status: 0 };
      const slice = state.bytes.subarray(job.offset, (job.offset ?? 0) + 4 * 1024 * 1024);
      let binary = "";
      for (let at = 0; at < slice.length; at += 0x8000)
        binary += String.fromCharCode(...slice.subarray(at, at + 0x8000));
      return { outcome: "answered", status: 200, text: btoa(binary) };
    }
    if (!state.token) {
      const session = await readSession();
      if (!state.token) return session;
    }
    if (job.pinned && (job.pinned.userId !== state.userId || job.pinned.cookie !== workspaceCookie())) {
      return { outcome: "switched", status: 0 };
    }
    const workspace = job.pinned?.accountId ? { "Chatgpt-Account-Id": job.pinned.accountId } : undefined;
    const headers = { Authorization: `Bearer ${state.token}`, ...workspace };
    const [answer, bytes] = await request(job.path ?? "", headers, job.body);
    // A result has to fit into one of Chrome's messages. A batch that might not is asked for again in halves.
    if (job.body && bytes.length > 20 * 1024 * 1024) return { ...answer, status: 413 };
    state.bytes = job.kind === "bytes" ? bytes : undefined;
    if (job.kind === "bytes") return { ...answer, size: bytes.length };
    try {
      // Text reaches the extension unchanged, but a parsed object would not. These options keep every byte.
      return { ...answer, text: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes) };
    } catch {
      return answer;
    }
  }

  if (job.kind === "ping") return { outcome: state.jobId === job.id ? "answered" : "not-here", status: 0 };
  if (state.jobId === job.id && state.answer) return state.answer;
  if (Date.now() > job.expires) return { outcome: "not-here", status: 0 };
  state.jobId = job.id;
  // An exception would reach the extension only as null.
  state.answer = runJob().catch(() => ({ outcome: "answered", status: 0 }));
  return state.answer;
}
