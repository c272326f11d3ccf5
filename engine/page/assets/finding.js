// Searching the opened table or folder for a statement. The matches are a job, and are shown and labelled as one.
import { call } from "./calls.js";
import { action } from "./controls.js";
import { on, one, oneOf, reveal } from "./dom.js";
import { afterDrawing, draw, slot } from "./drawing.js";
import { parts } from "./given.js";
import { batch } from "./job-tabs.js";
import { savePicked } from "./labelling.js";
import { errorHtml } from "./notices.js";
import { asError } from "./values.js";

const FIELD = ".jl-find input";

/** @type {Error | null} */
let failure = null;

/**
 * @param {string} statement
 * @param {boolean} asksAll
 */
async function search(statement, asksAll) {
  if (!(await savePicked())) return;
  failure = await call("search", { statement, asks_all: asksAll }).then(() => null, asError);
  if (failure) return draw();
  batch.error = null;
  batch.remember({ chosen: null, labelling: null, search: {} });
  await batch.reload();
  reveal("#batch-search");
}

on("submit", ".jl-find", (_, event) => {
  event.preventDefault();
  search(oneOf(HTMLInputElement, FIELD)?.value ?? "", false);
});
on("input", FIELD, (field) => batch.remember({ statement: /** @type {HTMLInputElement} */ (field).value }));
action("askAll", ({ dataset }) => search(dataset.statement ?? "", true));

slot("batch-search", () => (batch.opened ? [parts.search, errorHtml(failure) + (batch.listing.searching ?? "")] : ""));
afterDrawing(() => {
  one("#batch-form")?.classList.toggle("jl-away", Boolean(batch.listing.searching));
  const field = oneOf(HTMLInputElement, FIELD);
  if (field && field !== document.activeElement) field.value = String(batch.memory.statement ?? "");
});
