/** The toolbar button. It brings up the import page, which does all the work, and shows the date of the last copy. */

import { copyText, followCopies } from "./last-copy.js";

const TITLE = chrome.runtime.getManifest().action?.default_title ?? "";

chrome.action.onClicked.addListener(async () => {
  // The click is not put into the page's URL, or a reload or a restored session would start a copy too.
  await chrome.storage.session.set({ clickedAt: Date.now() });
  const url = chrome.runtime.getURL("import.html");
  const open = (await chrome.runtime.getContexts({})).find(({ documentUrl }) => documentUrl?.startsWith(url));
  if (!open) {
    await chrome.tabs.create({ url });
    return;
  }
  await chrome.tabs.update(open.tabId, { active: true });
  await chrome.windows.update(open.windowId, { focused: true });
});

// Chrome clears the badge when it quits, and starts this script at the next launch only if it has this listener.
chrome.runtime.onStartup.addListener(() => {});

// The badge shows a date. An age would need a timer, and so another permission.
followCopies(([newest]) => {
  const day = newest && new Date(newest.at).toLocaleDateString(undefined, { day: "numeric", month: "numeric" });
  chrome.action.setBadgeText({ text: day?.replace(/\s|\.$/g, "") ?? "" });
  chrome.action.setBadgeBackgroundColor({ color: newest?.complete ? "#0f5c6e" : "#b3400f" });
  chrome.action.setTitle({ title: newest ? `${TITLE}\n${copyText(newest)}` : TITLE });
});
