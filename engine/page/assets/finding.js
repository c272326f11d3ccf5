// Searching the opened table or folder for a statement. Labelling what it shows, and exporting the matches.
import { call } from "./calls.js";
import { action } from "./controls.js";
import { around, isForAField, isShown, on, one, oneOf, reveal } from "./dom.js";
import { afterDrawing, draw, slot } from "./drawing.js";
import { parts, words } from "./given.js";
import { batch } from "./job-tabs.js";
import { labelsChanged, savePicked } from "./labelling.js";
import { busyHtml, errorHtml } from "./notices.js";
import { asError } from "./values.js";

const FIELD = ".jl-find input";

/** @type {Error | null} */
let failure = null;
let exported = ""; // what the last export said
let isSaying = false;
let isStripAwaited = false;

/**
 * @param {string} statement
 * @param {{asks_all?: boolean, is_bare?: boolean}} options
 */
async function search(statement, options = {}) {
  if (!(await savePicked())) return;
  exported = "";
  failure = await call("search", { statement, ...options }).then(() => null, asError);
  if (failure) return draw();
  batch.error = null;
  batch.remember({ chosen: null, labelling: null, search: {} });
  isStripAwaited = true;
  await labelsChanged(); // the other tabs show this search too
  oneOf(HTMLInputElement, FIELD)?.blur(); // so that Y and N answer
  reveal("#batch-search");
}

on("submit", ".jl-find", (_, event) => {
  event.preventDefault();
  search(oneOf(HTMLInputElement, FIELD)?.value ?? "");
});
on("input", FIELD, (field) => batch.remember({ statement: /** @type {HTMLInputElement} */ (field).value }));
action("askAll", (button) => {
  const { statement = "", bare } = around(button, "[data-statement]")?.dataset ?? {};
  search(statement, { asks_all: true, is_bare: Boolean(bare) });
});
action("searchBare", (button) =>
  search(around(button, "[data-statement]")?.dataset.statement ?? "", { is_bare: true }),
);

/**
 * Presses that come before the gallery has changed are dropped, so that no picture is labelled unseen.
 * @param {string} path
 * @param {object} change
 */
async function relabel(path, change) {
  if (isSaying || !(await savePicked())) return;
  isSaying = true;
  exported = "";
  failure = await call(path, change).then(() => null, asError);
  await labelsChanged();
  isSaying = false;
  if (failure) reveal("#batch-search");
}

action("say", (button, { detail }) => {
  if (detail > 1) return; // a double click would label the picture that has just taken this place
  const { row, digest } = around(button, "[data-row]")?.dataset ?? {};
  const isTakenBack = button.getAttribute("aria-pressed") === "true";
  relabel(`search/labels/${row}`, { digest, holds: isTakenBack ? null : button.dataset.holds === "true" });
});
action("unsay", ({ dataset }) => relabel(`jobs/search/undo/${dataset.row}`, { action: dataset.action, search: {} }));

/** @type {Record<string, string>} */
const KEYS = { y: "[data-holds=true]", n: "[data-holds=false]", z: "[data-do=unsay]" };

document.addEventListener("keydown", (event) => {
  const selector = KEYS[event.key?.toLowerCase()];
  const isElsewhere = isForAField(event) || isShown(one(".jl-labelling"));
  const button = selector && !isElsewhere && !event.repeat ? one(`.jl-strip ${selector}`) : null;
  if (isShown(button)) button?.click();
});

on("submit", ".jl-export form", async (form, event) => {
  event.preventDefault();
  if (!(await savePicked())) return;
  const fields = Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (form)));
  exported = busyHtml(words.exporting);
  draw();
  exported = await call("search/export", fields).then(
    ({ html }) => html,
    (error) => errorHtml(asError(error)),
  );
  draw();
});

slot("batch-search", () => (batch.opened ? [parts.search, errorHtml(failure) + (batch.listing.searching ?? "")] : ""));
slot("batch-export", () => (batch.listing.searching ? [parts.export, exported] : ""));

afterDrawing(() => {
  if (isStripAwaited && one(".jl-strip")) {
    isStripAwaited = false;
    reveal(".jl-strip");
  }
  one("#batch-form")?.classList.toggle("jl-away", Boolean(batch.listing.searching));
  const field = oneOf(HTMLInputElement, FIELD);
  if (field && field !== document.activeElement) field.value = String(batch.memory.statement ?? "");
});
