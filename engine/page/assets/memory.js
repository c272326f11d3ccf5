// What the browser remembers: what was typed, and the ids of what the server keeps.
import { here } from "./given.js";

const VERSION = 1;

/**
 * A page inside another site's frame may have no storage, and any page may fill its own.
 * @template T
 * @param {() => T} use
 */
export function unlessDenied(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}

/** Like the browser's storage, but what that refuses is kept until the page is left. */
class Store {
  /** @type {Map<string, string>} */
  #unsaved = new Map();
  #stored;

  /** @param {() => Storage} stored */
  constructor(stored) {
    this.#stored = stored;
  }

  /** @param {string} key */
  get(key) {
    return this.#unsaved.get(key) ?? unlessDenied(() => this.#stored().getItem(key)) ?? null;
  }

  /**
   * @param {string} key
   * @param {string} value
   */
  set(key, value) {
    try {
      this.#stored().setItem(key, value);
      this.#unsaved.delete(key);
    } catch {
      this.#unsaved.set(key, value);
    }
  }

  /** @param {string} key */
  remove(key) {
    this.#unsaved.delete(key);
    unlessDenied(() => this.#stored().removeItem(key));
  }

  keys() {
    return [...new Set([...this.#unsaved.keys(), ...(unlessDenied(() => Object.keys(this.#stored())) ?? [])])];
  }
}

export const lasting = new Store(() => localStorage);
export const thisTab = new Store(() => sessionStorage);

export function newKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export const browserKey = lasting.get("jevlens-browser") ?? newKey();
lasting.set("jevlens-browser", browserKey);
unlessDenied(() => {
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API exists only on secure pages
  document.cookie = `jevlens-browser=${browserKey}; SameSite=Strict`;
});

/** @param {string} name */
const keyOf = (name) => `jevlens:${new URL(here).pathname}:${name}`;

/**
 * Each tab has its own copy, and a new tab starts from the latest.
 * @template {object} T
 * @param {string} name
 * @param {T} defaults
 * @param {(values: T) => boolean} isWorthSaving
 * @returns {T & Record<string, unknown> & {save: () => void}}
 */
export function remembered(name, defaults, isWorthSaving = () => true) {
  const key = keyOf(name);
  const stored = JSON.parse(thisTab.get(key) ?? lasting.get(key) ?? "{}");
  const values = { ...structuredClone(defaults), ...stored, version: VERSION };
  thisTab.set(key, JSON.stringify(values));
  function save() {
    if (!isWorthSaving(values)) return;
    thisTab.set(key, JSON.stringify(values));
    lasting.set(key, JSON.stringify(values));
  }
  return Object.defineProperty(values, "save", { value: save });
}
