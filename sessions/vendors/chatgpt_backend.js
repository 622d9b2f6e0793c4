/**
 * Reads from ChatGPT's backend as the signed-in user. It runs in an isolated world of the tab, and the
 * access token stays there: no result contains it.
 *
 * @param {Record<string, string>} routes
 * @param {string} path
 * @param {boolean} renew Whether to fetch a fresh token first.
 * @param {number} seconds
 * @param {object | null} question The JSON body, for a route that takes its question by POST.
 * @returns {Promise<{status: number, body?: string, retryAfter?: string, account?: string}>} Status 0 means no response.
 */
// eslint-disable-next-line no-unused-vars -- chatgpt_backend.py appends the call.
async function getFromBackend(routes, path, renew, seconds, question) {
  /** @type {{headers?: Record<string, string>, account?: string}} */
  const signedIn = Reflect.get(globalThis, "moorage") ?? {};
  Reflect.set(globalThis, "moorage", signedIn);
  const signal = AbortSignal.timeout(seconds * 1000);

  /**
   * @param {string} route
   * @param {Record<string, string>} [headers]
   * @param {object | null} [json]
   */
  function get(route, headers, json) {
    const url = new URL(route, location.origin);
    if (url.origin !== location.origin) throw new Error("The token may be sent only to the site itself.");
    const post = json && {
      method: "POST",
      headers: { ...headers, "Content-Type": "application/json" },
      body: JSON.stringify(json),
    };
    return fetch(url, { headers, signal, cache: "no-store", ...post });
  }

  /** Returns the status of the request that failed, or 200. */
  async function signIn() {
    const response = await get(routes.session);
    if (!response.ok) return response.status;
    const { accessToken, user, account } = (await response.json().catch(() => null)) ?? {};
    if (!accessToken) return 401;
    /** @type {Record<string, string>} */
    const headers = { Authorization: `Bearer ${accessToken}` };
    let workspace = account?.id || "personal";
    const selected = decodeURIComponent(/(?:^|; )_account=([^;]*)/.exec(document.cookie)?.[1] ?? "");
    if (selected && selected !== "personal") {
      const { accounts } = await (await get(routes.workspaces, headers)).json().catch(() => ({}));
      workspace = headers["Chatgpt-Account-Id"] = accounts?.[selected]?.account?.account_id ?? selected;
    }
    Object.assign(signedIn, { headers, account: user?.id && `${user.id}/${workspace}` });
    return 200;
  }

  try {
    const status = renew || !signedIn.headers ? await signIn() : 200;
    if (status !== 200) return { status };
    const response = await get(path, signedIn.headers, question);
    if (response.status === 401 && !renew) return getFromBackend(routes, path, true, seconds, question);
    const retryAfter = response.headers.get("retry-after") ?? "";
    const body = response.ok ? await response.text() : "";
    return { status: response.status, body, retryAfter, account: signedIn.account };
  } catch {
    return { status: 0 };
  }
}

/**
 * Fetches a file, and returns it as a data URL, or null. ChatGPT's file host gets neither the token nor a cookie.
 *
 * @param {string} link
 * @param {number} seconds
 * @returns {Promise<unknown>}
 */
// eslint-disable-next-line no-unused-vars -- chatgpt_backend.py appends the call.
async function download(link, seconds) {
  try {
    const url = new URL(link, location.origin);
    const isOwn = url.origin === location.origin;
    if (!isOwn && !(url.protocol === "https:" && url.hostname.endsWith(".oaiusercontent.com"))) return null;
    const headers = isOwn ? Reflect.get(globalThis, "moorage")?.headers : undefined;
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(seconds * 1000) });
    if (!response.ok) return null;
    const reader = new FileReader();
    reader.readAsDataURL(await response.blob());
    return await new Promise((resolve) => (reader.onloadend = () => resolve(reader.result)));
  } catch {
    return null;
  }
}
