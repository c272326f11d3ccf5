// Comparing and waiting.

/**
 * @param {string} _key
 * @param {unknown} value
 */
function canonical(_key, value) {
  if (!value || typeof value !== "object" || Array.isArray(value)) return value;
  const present = Object.entries(value).filter(([, part]) => part !== null && part !== undefined);
  return Object.fromEntries(present.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/**
 * Neither the order of an object's keys counts, nor a key that is null.
 * @param {unknown} a
 * @param {unknown} b
 */
export const same = (a, b) => JSON.stringify(a ?? null, canonical) === JSON.stringify(b ?? null, canonical);

/**
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {unknown} thrown */
export const asError = (thrown) => (thrown instanceof Error ? thrown : new Error(String(thrown)));
