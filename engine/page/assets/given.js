// What the server put into the page, and where the page is.

/**
 * @typedef {object} Texts
 * @property {Record<string, string>} parts HTML that is the same for every visitor
 * @property {Record<string, string>} boxes the HTML of a job's boxes for files
 * @property {Record<string, string>} words
 *
 * @typedef {object} Given
 * @property {boolean} debias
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
export const openedLink = new URLSearchParams(location.search).get("link");

/**
 * @param {string} word
 * @param {Record<string, string | number>} values for the names in its braces
 */
export const say = (word, values) => words[word].replace(/\{(\w+)\}/g, (_, name) => String(values[name]));
