// Files from a chooser, a drop or the clipboard.
/** @import { GivenFile } from "./uploads.js" */
import { action } from "./controls.js";
import { all, around, isShown, onChange, one } from "./dom.js";
import { given } from "./given.js";

/** @typedef {(files: GivenFile[], source: HTMLElement) => unknown} Taker */

const NOT_THEIRS = new RegExp(`^(${given.notTheirs})$`, "i");
const APPLE_COPIES = new RegExp(given.appleCopies, "i");

/** @type {Map<string, Taker>} */
const takers = new Map();

/**
 * @param {string} name the `data-takes` of a file input
 * @param {Taker} take
 */
export const taker = (name, take) => takers.set(name, take);

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<GivenFile[]>}
 */
async function filesIn(entry) {
  if (NOT_THEIRS.test(entry.name) || APPLE_COPIES.test(entry.fullPath)) return [];
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [Object.assign(file, { path: entry.fullPath.slice(1) })];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const entries = [];
  for (let some = await next(); some.length; some = await next()) entries.push(...some);
  return (await Promise.all(entries.map(filesIn))).flat();
}

/**
 * A dropped folder's files have their paths. The entries can be taken only during the event.
 * @param {DataTransfer} transfer
 */
async function droppedFiles({ items, files }) {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return [...files];
  const found = (await Promise.all(entries.map(filesIn))).flat();
  return found.sort(({ path: a = "" }, { path: b = "" }) => a.localeCompare(b, undefined, { numeric: true }));
}

/**
 * @param {GivenFile[]} files none if only an address came
 * @param {EventTarget | null} target
 */
function takeAnywhere(files, target) {
  const box = around(target, ".jl-box") ?? all(".jl-box").findLast(isShown);
  const isResult = files.length === 1 && /\.json$/i.test(files[0].name);
  if (box) takers.get("box")?.(files, box);
  else if (!isShown(one("#ask-tab"))) return;
  else if (!files.length) takers.get("address")?.(files, document.body);
  else takers.get(isResult ? "open" : "replace")?.(files, document.body);
}

action("pick", (button) => /** @type {HTMLElement} */ (button.previousElementSibling).click());

onChange("[data-takes]", (input) => {
  const files = [...(input.files ?? [])];
  input.value = "";
  if (files.length) takers.get(input.dataset.takes ?? "")?.(files, input);
});

let isDraggedFromHere = false;

/**
 * A picture that is dragged from another page may come as its address alone. In a text box, that is meant as text.
 * @param {DragEvent} event
 */
const isAddress = ({ dataTransfer, target }) =>
  Boolean(dataTransfer?.types.includes("text/uri-list")) && !isDraggedFromHere && !around(target, "textarea, input");

for (const type of ["dragstart", "dragend"]) {
  document.addEventListener(type, () => {
    isDraggedFromHere = type === "dragstart";
  });
}

document.addEventListener("dragover", (event) => {
  if (event.dataTransfer?.types.includes("Files") || isAddress(event)) event.preventDefault();
});

document.addEventListener("drop", async (event) => {
  if (!event.dataTransfer?.types.includes("Files") && !isAddress(event)) return;
  event.preventDefault();
  if (!event.dataTransfer?.files.length) return takeAnywhere([], event.target);
  const files = await droppedFiles(event.dataTransfer);
  if (files.length) takeAnywhere(files, event.target);
});

document.addEventListener("paste", (event) => {
  const { files = [], types = [] } = event.clipboardData ?? {};
  // A spreadsheet copies its cells as text and as a picture. In a text box, the text is what is meant.
  const isTyping = around(event.target, "textarea, input") && types.includes("text/plain");
  if (!files.length || isTyping) return;
  event.preventDefault();
  takeAnywhere([...files], event.target);
});
