/**
 * Makes one GET request to ChatGPT's backend as the signed-in user. It runs in an isolated world of the tab, and the
 * access token stays there: no result contains it.
 *
 * @param {Record<string, string>} routes
 * @param {string} path
 * @param {boolean} renew Whether to fetch a fresh token first.
 * @param {number} seconds
 * @returns {Promise<{status: number, body?: string, retryAfter?: string, account?: string}>} Status 0 means no response.
 */
// eslint-disable-next-line no-unused-vars -- chatgpt_backend.py appends the call.
async function getFromBackend(routes, path, renew, seconds) {
  /** @type {{headers?: Record<string, string>, account?: string}} */
  const signedIn = Reflect.get(globalThis, "moorage") ?? {};
  Reflect.set(globalThis, "moorage", signedIn);
  const signal = AbortSignal.timeout(seconds * 1000);

  /**
   * @param {string} route
   * @param {Record<string, string>} [headers]
   */
  function get(route, headers) {
    const url = new URL(route, location.origin);
    if (url.origin !== location.origin) throw new Error("The token may be sent only to the site itself.");
    return fetch(url, { headers, signal, cache: "no-store" });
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
    const response = await get(path, signedIn.headers);
    if (response.status === 401 && !renew) return getFromBackend(routes, path, true, seconds);
    const retryAfter = response.headers.get("retry-after") ?? "";
    const body = response.ok ? await response.text() : "";
    return { status: response.status, body, retryAfter, account: signedIn.account };
  } catch {
    return { status: 0 };
  }
}
