// Buttons that act, and Gradio's fields, which mirror what is remembered.
import { all, around, isShown, on, one } from "./dom.js";
import { afterDrawing, draw, isDrawing } from "./drawing.js";
import { same } from "./values.js";

/**
 * @typedef {(button: HTMLElement, event: MouseEvent) => unknown} Action
 * @typedef {{selector: string, name: string, memory: Memory, edited: () => void, written?: unknown[]}} Field
 * @typedef {Record<string, unknown> & {save: () => void}} Memory
 */

const COMPOSING = 229; // the keyCode of the Enter with which Safari ends a Chinese composition

/** @type {Map<string, Action>} */
const actions = new Map();
/** @type {Field[]} */
const fields = [];

/**
 * @param {string} name a button's `data-do`, or the id of one of Gradio's
 * @param {Action} act
 */
export const action = (name, act) => actions.set(name, act);

/**
 * @param {Memory} memory
 * @param {string} prefix of the fields' ids
 * @param {string[]} names
 * @param {() => void} edited
 */
export function bindFields(memory, prefix, names, edited) {
  for (const name of names) fields.push({ selector: `#${prefix}${name}`, memory, name, edited });
}

/** @param {HTMLElement} control */
const valueKey = (control) => (control.matches("[type=checkbox]") ? "checked" : "value");

/**
 * A field may read back other line ends than it was given, and is then left alone.
 * @param {Field} field
 */
function drawField(field) {
  const control = one(`${field.selector} :is(textarea, input)`);
  if (!control) return;
  const [key, value] = [valueKey(control), field.memory[field.name]];
  const shown = () => Reflect.get(control, key);
  if (shown() === value || same(field.written, [value, shown()])) return;
  Reflect.set(control, key, value);
  field.written = [value, shown()];
  control.dispatchEvent(new Event(key === "checked" ? "change" : "input", { bubbles: true }));
}

/** @param {HTMLElement} control */
function remember(control) {
  const field = fields.find(({ selector }) => control.closest(selector));
  if (isDrawing() || !field) return;
  field.memory[field.name] = Reflect.get(control, valueKey(control));
  field.memory.save();
  field.edited();
  setTimeout(draw); // after Gradio has seen the event
}

/** @param {KeyboardEvent} event */
function runByKey(event) {
  const { key, target } = event;
  if (key !== "Enter" || event.isComposing || event.keyCode === COMPOSING || around(target, "dialog")) return;
  if (!event.ctrlKey && !event.metaKey && !around(target, "#task")) return;
  event.preventDefault();
  event.stopPropagation();
  around(target, "[data-sets]")?.dispatchEvent(new Event("change", { bubbles: true })); // as leaving it would
  all(".jl-run .primary").find(isShown)?.click();
}

afterDrawing(() => fields.forEach(drawField));
on("input", "input, textarea", remember, true);
on("click", "[data-do], button[id]", (button, event) => actions.get(button.dataset.do ?? button.id)?.(button, event));
document.addEventListener("keydown", runByKey, true);
