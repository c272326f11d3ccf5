// Sorting and searching a batch. The server does both, and sends a page of rows.
/** @import { Search } from "./job-tabs.js" */
import { action } from "./controls.js";
import { around, on, onChange, one, oneOf, reveal } from "./dom.js";
import { afterDrawing } from "./drawing.js";
import { batch } from "./job-tabs.js";

const present = () => batch.searchIn(batch.shown?.job.id);

/** @param {Search} change */
function search(change) {
  batch.remember({ search: { ...present(), start: 0, ...change, job: batch.shown?.job.id } });
  return batch.reload();
}

/**
 * The controls go to the top, so that the results have the rest of the screen.
 * @param {Search} change
 */
async function find(change) {
  await search(change);
  const rows = one("#batch-table .jl-table")?.getBoundingClientRect();
  if (rows && rows.top + Math.min(rows.height, innerHeight / 2) > innerHeight) one("#batch-tools")?.scrollIntoView();
  reveal("#batch-table .jl-table");
}

action("sort", (button) => {
  const { column, sign } = present();
  const chosen = /** @type {HTMLTableCellElement} */ (around(button, "th")).cellIndex;
  search({ column: chosen, sign: chosen === column ? -Number(sign) : 1 });
});
action("gallery", (button) => search({ gallery: button.getAttribute("aria-pressed") !== "true" }));
action("showPart", ({ dataset }) => search({ part: dataset.part, name: "" }));
action("turnPage", async (button) => {
  await search({ start: Number(button.dataset.start) });
  one("#batch-table .jl-table")?.scrollTo(0, 0);
});

onChange("[data-searches=question]", ({ value }) =>
  find({ question: value, test: "above", bound: 0.5, column: undefined }),
);
onChange("[data-searches=test]", ({ value }) => find({ test: value, column: undefined }));
onChange("[data-searches=bound]", ({ value }) => value && find({ bound: value, column: undefined }));
on("input", "[data-searches=name]", (field) => find({ name: /** @type {HTMLInputElement} */ (field).value }));

// The server leaves this field empty, so that its reply does not redraw the field that is being typed in.
afterDrawing(() => {
  const [field, name] = [oneOf(HTMLInputElement, "[data-searches=name]"), String(present().name ?? "")];
  if (field && field.value !== name && !(field === document.activeElement && field.value)) field.value = name;
});
