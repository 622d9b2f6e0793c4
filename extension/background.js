// The toolbar button brings up the import page, which does all the work.
chrome.action.onClicked.addListener(async () => {
  const url = chrome.runtime.getURL("import.html");
  const [open] = await chrome.runtime.getContexts({ documentUrls: [url] });
  if (!open) {
    await chrome.tabs.create({ url });
    return;
  }
  await chrome.tabs.update(open.tabId, { active: true });
  await chrome.windows.update(open.windowId, { focused: true });
});
