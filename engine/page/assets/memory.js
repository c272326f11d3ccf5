// What the browser remembers: what was typed, and the ids of what the server keeps.
const MEMORY_VERSION = 1;
const here = new URL(".", location).href;
const openedLink = new URLSearchParams(location.search).get("link");

// A page inside another site's frame may have no storage, and any page may fill its own.
function storage(name) {
  const unsaved = new Map();
  const attempt = (use) => {
    try {
      return use(window[name]);
    } catch {}
  };
  return {
    get: (key) => unsaved.get(key) ?? attempt((stored) => stored.getItem(key)),
    set(key, value) {
      const isStored = attempt((stored) => (stored.setItem(key, value), true));
      if (isStored) unsaved.delete(key);
      else unsaved.set(key, value);
    },
    remove(key) {
      unsaved.delete(key);
      attempt((stored) => stored.removeItem(key));
    },
    keys: () => [...new Set([...unsaved.keys(), ...(attempt(Object.keys) ?? [])])],
  };
}
const lasting = storage("localStorage");
const thisTab = storage("sessionStorage");

function newKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

const browserKey = lasting.get("jevlens-browser") ?? newKey();
lasting.set("jevlens-browser", browserKey);
try {
  document.cookie = `jevlens-browser=${browserKey}; SameSite=Strict`;
} catch {}

// Each tab has its own copy, and a new tab starts from the latest. A link's page leaves one's own work alone.
function remembered(name, defaults) {
  const key = `jevlens:${new URL(here).pathname}:${name}`;
  const stored = JSON.parse(thisTab.get(key) ?? lasting.get(key) ?? "{}");
  const values = { ...structuredClone(defaults), ...stored, version: MEMORY_VERSION };
  thisTab.set(key, JSON.stringify(values));
  function save() {
    thisTab.set(key, JSON.stringify(values));
    if (!name.startsWith("link-")) lasting.set(key, JSON.stringify(values));
  }
  return Object.defineProperty(values, "save", { value: save });
}
