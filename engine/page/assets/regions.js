// The part of a picture that is asked about: its region, and its page.
/** @import { Upload } from "./uploads.js" */
import { action } from "./controls.js";
import { all, around, on, onChange, one, oneOf } from "./dom.js";
import { afterDrawing, draw } from "./drawing.js";
import { words } from "./given.js";
import { edited, shownReply, tray, update, work } from "./work.js";

const SMALLEST_DRAG = 6; // screen pixels; less is a click
const TYPING_MILLISECONDS = 700; // after which a page number counts without Enter
const BY_FINGER = matchMedia("(pointer: coarse)");

/** @type {{area: HTMLElement, start: PointerEvent, from: number[], region: number[] | null} | null} */
let dragged = null;
/** @type {number | null} The picture on which a finger draws. On any other, it scrolls. */
let armed = null;

/** @param {Element} element in a picture's figure */
export const placeOf = (element) => Number(around(element, "figure")?.dataset.index);

/** @param {HTMLElement} area */
const sizeOf = (area) => (area.dataset.size ?? "").split("x").map(Number);

/**
 * @param {Element} element in its figure
 * @param {Partial<Upload>} change
 */
function changePicture(element, change) {
  const place = placeOf(element);
  tray.errors = [];
  if ("region" in change) one(`#tray [data-index="${place}"] [data-sets=region]`)?.removeAttribute("aria-invalid");
  edited();
  update({ pictures: work.pictures.map((picture, index) => (index === place ? { ...picture, ...change } : picture)) });
}

/**
 * This error takes the place of any about the region before.
 * @param {HTMLElement} field
 */
export function refuseRegion(field) {
  field.setAttribute("aria-invalid", "true");
  edited();
  tray.refuse(words.badRegion);
}

/**
 * @param {HTMLElement} area
 * @param {PointerEvent} event
 */
function pointIn(area, { clientX, clientY }) {
  const box = area.getBoundingClientRect();
  const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  return shares.map((share, axis) => Math.round(Math.min(1, Math.max(0, share)) * sizeOf(area)[axis]));
}

on("pointerdown", "html:not(.jl-reading) #tray .jl-area", (area, event) => {
  if (event.button || (event.pointerType !== "mouse" && armed !== placeOf(area))) return;
  area.setPointerCapture(event.pointerId);
  dragged = { area, start: event, from: pointIn(area, event), region: null };
});

document.addEventListener("pointermove", (event) => {
  if (!dragged) return;
  const { area, start, from } = dragged;
  const to = pointIn(area, event);
  const moved = Math.min(Math.abs(event.clientX - start.clientX), Math.abs(event.clientY - start.clientY));
  const corner = to.map((end, axis) => Math.min(end, from[axis]));
  const size = to.map((end, axis) => Math.abs(end - from[axis]));
  dragged.region = moved >= SMALLEST_DRAG && size.every(Boolean) ? [...corner, ...size] : null;
  draw();
});

/** @param {PointerEvent} event */
function endDrag({ type }) {
  if (!dragged) return;
  const { area, region } = dragged;
  dragged = null;
  if (!region || type === "pointercancel") return draw();
  armed = null;
  changePicture(area, { region });
}

document.addEventListener("pointerup", endDrag);
document.addEventListener("pointercancel", endDrag);

action("drawRegion", (button) => {
  armed = armed === placeOf(button) ? null : placeOf(button);
  draw();
});
action("wholePicture", (button) => changePicture(button, { region: null }));

onChange("[data-sets=region]", (field) => {
  const region = (field.value.match(/[^\s,;，]+/g) ?? []).map(Number);
  if (!region.length) changePicture(field, { region: null });
  else if (region.length === 4 && region.every(Number.isSafeInteger)) changePicture(field, { region });
  else refuseRegion(field);
});

/**
 * @param {HTMLInputElement} field
 * @param {number} wanted
 */
function turnTo(field, wanted) {
  const page = Math.min(Number(field.max), Math.max(1, Math.round(wanted) || 1));
  field.value = String(page);
  if (page === (work.pictures[placeOf(field)].page ?? 1)) return;
  // Answers about the file as it came are about its first page, and count again there. A region stays with its page.
  const answered = shownReply()?.form.pictures[placeOf(field)];
  changePicture(field, { page: page === 1 && answered && !answered.page ? null : page, region: null });
}

onChange("[data-sets=page]", (field) => turnTo(field, Number(field.value)));
let typing = 0;

on("input", "[data-sets=page]", (field) => {
  clearTimeout(typing);
  if (!(field instanceof HTMLInputElement) || !field.value) return;
  typing = setTimeout(() => field.isConnected && turnTo(field, Number(field.value)), TYPING_MILLISECONDS);
});

action("stepPage", (button) => {
  const field = oneOf(HTMLInputElement, `#tray [data-index="${placeOf(button)}"] [data-sets=page]`);
  if (field) turnTo(field, Number(field.value) + Number(button.dataset.step));
});

/** @param {HTMLElement} area */
function drawRegion(area) {
  const figure = around(area, "figure");
  const outline = one(".jl-region", area);
  const field = figure && oneOf(HTMLInputElement, "[data-sets=region]", figure);
  if (!figure || !outline || !field) return;
  const picture = work.pictures[placeOf(area)];
  const drawing = dragged?.area === area ? dragged.region : null;
  const region = drawing ?? picture?.region ?? [];
  const [left, top, width, height] = region.map((number, place) => `${(100 * number) / sizeOf(area)[place % 2]}%`);
  Object.assign(outline.style, { left, top, width, height });
  outline.hidden = !region.length;
  figure.classList.toggle("jl-armed", armed === placeOf(area));
  figure.classList.toggle("jl-turning", Number(figure.dataset.page) !== (picture?.page ?? 1));
  one("[data-do=wholePicture]", figure)?.toggleAttribute("hidden", !region.length);
  one("[data-do=drawRegion]", figure)?.setAttribute("aria-pressed", String(armed === placeOf(area)));
  if (BY_FINGER.matches) field.placeholder = words.regionNumbers;
  const isBeingTyped = field === document.activeElement || field.hasAttribute("aria-invalid");
  if (drawing || !isBeingTyped) field.value = region.join(", ");
}

afterDrawing(() => all("#tray .jl-area").forEach(drawRegion));
