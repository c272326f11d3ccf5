// Labelling a batch's pictures one at a time, and teaching from the labels.
/** @import { View } from "./job-tabs.js" */
import { call } from "./calls.js";
import { action } from "./controls.js";
import { all, around, isForAField, isShown, make, one, reveal } from "./dom.js";
import { afterDrawing, draw, slot } from "./drawing.js";
import { words } from "./given.js";
import { batch } from "./job-tabs.js";
import { busyHtml, errorHtml } from "./notices.js";
import { asError } from "./values.js";

/**
 * @typedef {object} Offer a picture to label
 * @property {number | null} row
 * @property {string} digest
 * @property {Record<string, number> | null} labels by question; none if the picture cannot be shown
 * @property {Record<string, number>} seen the labels that it has already
 * @property {{row: number, action: number} | null} last the mark that Undo would take back
 * @property {boolean} [wasRefused] the last mark, since the picture had been labelled elsewhere
 * @property {string} html
 */

/** @type {Offer | null} */
let offer = null;
/** @type {string | undefined} The job that it is from. */
let offeredIn;
/** @type {Error | null} */
let failure = null;
let isBusy = false;
let isFlipped = false;
let isTeaching = false;

const otherTabs = new BroadcastChannel(`jevlens labels ${location.pathname}`);
const batchId = () => batch.shown?.job.id;
const isLabelling = () => batch.memory.labelling === batchId();

/**
 * A mark brings only the pieces of the results that it changed.
 * @param {View} view
 * @param {{pieces: string[], tools: string}} reply
 */
function replacePieces(view, { pieces, tools }) {
  const whole = make("template", { innerHTML: view.html });
  for (const piece of pieces.flatMap((innerHTML) => [...make("template", { innerHTML }).content.children])) {
    one(`[data-piece="${piece.getAttribute("data-piece")}"]`, whole.content)?.replaceWith(piece);
  }
  Object.assign(view, { html: whole.innerHTML, tools });
}

/**
 * Keys that come while a picture is on its way are dropped, so that none is marked unseen.
 * @param {string} path
 * @param {object} [change]
 * @param {boolean} [isQuiet] nobody asked for it, so the keyboard and the screen stay where they are
 */
async function nextOffer(path, change, isQuiet) {
  if (isBusy) return;
  [isBusy, isFlipped, offeredIn, failure] = [true, false, batchId(), null];
  try {
    const reply = await call(`jobs/${offeredIn}/${path}`, change && { ...change, search: batch.searchIn(offeredIn) });
    offer = reply;
    if (change && batch.shown && batchId() === offeredIn) replacePieces(batch.shown, reply);
    if (change) otherTabs.postMessage("labels");
    if (reply.isReranked) await batch.reload();
    if (change && !batch.opened) batch.poll(); // the list of jobs counts this browser's labels
  } catch (error) {
    failure = asError(error);
  }
  isBusy = false;
  draw();
  if (isQuiet) return;
  one(".jl-labelling")?.focus({ preventScroll: true });
  if (!change) one("#batch-labelling")?.scrollIntoView({ block: "nearest" });
}

/** Reads the results again, and the picture on offer unless a choice for it waits. */
export function readLabelsAgain() {
  if (!isFlipped && !isBusy && offer?.row && isLabelling()) nextOffer(`labelling?row=${offer.row}`, undefined, true);
  return batch.reload();
}

/** After a change to the labels or the lessons that did not come from the panel. */
export function labelsChanged() {
  otherTabs.postMessage("labels");
  return readLabelsAgain();
}

otherTabs.addEventListener("message", readLabelsAgain);

function toggleLabelling() {
  batch.remember({ labelling: isLabelling() ? null : batchId() });
  [offer, offeredIn] = [null, undefined];
  draw();
}

async function confirmLabels() {
  const { row, digest, labels, seen } = offer ?? {};
  if (labels) await nextOffer(`marks/${row}`, { digest, labels, seen });
  else if (row) await nextOffer("labelling");
}

export const hasPicked = () => isFlipped && isLabelling() && offeredIn === batchId();

/**
 * Before the panel goes: an option that was picked looks saved, so it is.
 * @returns {Promise<boolean>} false if that failed, and the panel should stay
 */
export async function savePicked() {
  if (!hasPicked()) return true;
  await confirmLabels();
  return !failure && !offer?.wasRefused;
}

const leave = async () => (await savePicked()) && toggleLabelling();

/** Takes back a choice that waits, or else the last mark. */
function undo() {
  if (isFlipped && offer?.row) nextOffer(`labelling?row=${offer.row}`);
  else if (offer?.last) nextOffer(`undo/${offer.last.row}`, { action: offer.last.action });
}

/**
 * @param {HTMLElement | null} group a question's buttons
 * @param {number} [option] without one, the next
 */
function pick(group, option) {
  const name = group?.dataset.name;
  if (!group || !name || isBusy || !offer?.labels) return;
  offer.labels[name] = option ?? (offer.labels[name] + 1) % all("button", group).length;
  isFlipped = true;
  draw();
}

/** @param {number} number */
const flip = (number) => pick(all(".jl-labelling fieldset")[number - 1]);

/** @type {Record<string, () => void>} */
const KEYS = { enter: confirmLabels, z: undo, backspace: undo, escape: leave, f: () => flip(1) };

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (isForAField(event) || !isShown(one(".jl-labelling"))) return;
  if (key === "Enter" && around(target, "a, button:not([data-do=pickOption])")) return;
  const act = /^[1-9]$/.test(key) ? () => flip(Number(key)) : KEYS[key.toLowerCase()];
  if (!act) return;
  event.preventDefault();
  if (!event.repeat) act();
});

addEventListener("beforeunload", (event) => hasPicked() && event.preventDefault());

action("label", leave);
action("confirm", confirmLabels);
action("unmark", undo);
action("pickOption", (button) => pick(around(button, "fieldset"), Number(button.dataset.option)));
action("labelRow", async ({ dataset: { row } }) => {
  if (!(await savePicked())) return;
  batch.remember({ labelling: batchId() });
  nextOffer(`labelling?row=${row}`);
});

action("teach", async () => {
  if (isTeaching || !(await savePicked())) return;
  [isTeaching, failure] = [true, null];
  draw();
  failure = await call(`jobs/${batchId()}/teach`, {}).then(() => null, asError);
  isTeaching = false;
  if (!isFlipped) offeredIn = undefined; // so that the picture on offer gets the taught answers
  otherTabs.postMessage("labels");
  await batch.reload();
  reveal(".jl-scores");
});

slot("batch-tools", () => [batch.shown?.tools ?? "", isTeaching ? busyHtml(words.teaching) : errorHtml(failure)]);
slot("batch-labelling", () => {
  if (!isLabelling()) return "";
  if (offeredIn !== batchId()) {
    offer = null;
    nextOffer("labelling");
  }
  return offer?.html ?? "";
});

afterDrawing(() => {
  for (const button of all(".jl-labelling [data-option]")) {
    const picked = offer?.labels?.[around(button, "fieldset")?.dataset.name ?? ""];
    button.setAttribute("aria-pressed", String(picked === Number(button.dataset.option)));
  }
});
