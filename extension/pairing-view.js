/** The first step of the page: the receiver's address, and whether that receiver remembers this browser. */

import { byId } from "./dom.js";
import { addressOf } from "./receiver/connection.js";
import { forgetReceiverAt, isRemembered, pinnedKey, standingWith } from "./receiver/known-receivers.js";

/** @import { Courier } from "./receiver/courier.js" */
/** @import { Standing } from "./receiver/known-receivers.js" */

export class PairingView {
  /** @type {Standing | undefined} With the receiver at the typed address, as far as is known. */
  standing;
  onChange = () => {};
  #courier;
  #address = /** @type {HTMLInputElement} */ (byId("address"));
  /** @type {string | null | undefined} The key that the typed address last showed. It outlasts a revoked pin. */
  #key;

  /** @param {Courier} courier */
  constructor(courier) {
    this.#courier = courier;
  }

  async open() {
    const address = await savedAddress();
    if (address && this.#address.value === this.#address.defaultValue) this.#address.value = address;
    this.#address.addEventListener("input", () => {
      this.#key = undefined;
      this.#show();
    });
    this.#address.addEventListener("change", () => this.refresh());
    // The user may be back from the panel, where they have remembered or revoked this browser.
    addEventListener("focus", () => this.refresh());
    chrome.storage.local.onChanged.addListener(() => this.#show());
    byId("forget").addEventListener("click", () => forgetReceiverAt(addressOf(this.#address.value)));
    await this.#show();
    this.refresh();
  }

  /** Connects at the user's request. */
  async meet() {
    this.#key = await this.#courier.meet();
    await this.#show();
  }

  /** Asks the receiver. If it cannot be reached, what was last known stands. */
  async refresh() {
    const typed = this.#address.value;
    // A browser that has never reached a receiver has nothing to ask.
    const key = (await savedAddress()) && (await this.#courier.visit());
    if (key && typed === this.#address.value) this.#key = key;
    await this.#show();
  }

  async #show() {
    const pinned = await Promise.resolve(this.#address.value)
      .then(addressOf)
      .then(pinnedKey, () => undefined);
    this.#key = pinned ?? this.#key;
    this.standing = await standingWith(this.#key);
    byId("remembered").hidden = !isRemembered(this.standing);
    byId("one-click").hidden = this.standing !== "always-accepts";
    byId("revoked").hidden = this.standing !== "revoked";
    this.onChange();
  }
}

async function savedAddress() {
  return /** @type {string | undefined} */ ((await chrome.storage.local.get("address")).address);
}
