// What the server put into the page, and where the page is.

/**
 * @typedef {object} Texts
 * @property {Record<string, string>} parts HTML that is the same for every visitor
 * @property {Record<string, string>} boxes the HTML of a job's boxes for files
 * @property {Record<string, string>} words
 *
 * @typedef {object} Given
 * @property {import("./work.js").Inputs} blank the Ask tab's fields, each with the value that it has at first
 * @property {Record<string, string>} folds for each field that can be folded out of sight, the id of its control
 * @property {number} keepDays for which the server keeps what is not used
 * @property {string} notTheirs a pattern for names that a dropped folder leaves out
 * @property {string} appleCopies the same for paths
 * @property {{bytes: number, pictures: number, files: number}} limits
 * @property {{name: string} | null} opened the table or folder of `jevlens open`
 * @property {Texts} en
 * @property {Texts} zh
 */

/** @type {Given} */
export const given = JSON.parse(document.getElementById("given")?.textContent ?? "");
/** For dates. Not `navigator.language` itself, which WebKit may give as "C". */
export const locale = navigator.language.startsWith("zh") ? "zh-CN" : undefined;
export const { parts, boxes, words } = locale ? given.zh : given.en;
export const here = new URL(".", location.href).href;
/** The address's parameters as the page opened. */
export const parameters = new URLSearchParams(location.search);

/**
 * An id or a key, without the full stop or bracket that a sentence may have left after it.
 * @param {string} text
 */
export const trimmed = (text) => text.replace(/[^0-9A-Za-z].*/s, "");

// `?link=` always shows the link as it was shared. One's own work on it is at `?from=`.
const named = parameters.get("link") ?? parameters.get("from");
export const openedLink = named === null ? null : trimmed(named);

/**
 * @param {string} word
 * @param {Record<string, string | number>} values for the names in its braces
 */
export const say = (word, values) => words[word].replace(/\{(\w+)\}/g, (_, name) => String(values[name]));
