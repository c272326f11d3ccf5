// Asking, and getting answers back after a reload.
/** @import { Inputs, Reply } from "./work.js" */
import { call, Refusal } from "./calls.js";
import { action, bindFields } from "./controls.js";
import { around, on, one, oneOf, reveal } from "./dom.js";
import { draw } from "./drawing.js";
import { openedLink } from "./given.js";
import { followProgress } from "./progress.js";
import { refuseRegion } from "./regions.js";
import { asError, same } from "./values.js";
import { asking, BLANK, begin, edited, inputsOf, reloadTray, show, stop, tray, update, work } from "./work.js";

const STILL_PIXELS = 60; // whoever has scrolled further while waiting is left where they are

/** @param {Inputs} [unanswered] those of an Ask that a reload cut short */
export async function ask(unanswered) {
  const signal = begin();
  draw();
  if (!unanswered) reveal("#answers");
  const scrolledTo = scrollY;
  try {
    const wasUploading = tray.count > 0;
    if (!wasUploading && !unanswered) tray.errors = [];
    await tray.settled();
    signal.throwIfAborted();
    if (wasUploading && tray.errors.length) {
      stop();
      return reveal("#tray-note");
    }
    const asked = unanswered ?? inputsOf(work);
    update({ asked });
    followProgress(asked, signal);
    show(await call("ask", asked, signal));
  } catch (error) {
    if (signal.aborted) return;
    asking.error = asError(error);
    reloadTray();
  }
  stop();
  if (asking.error instanceof Refusal && asking.error.line) pointAtLine(asking.error.line);
  if (!unanswered && Math.abs(scrollY - scrolledTo) < STILL_PIXELS) reveal("#answers");
}

/** A mistyped region stays as it was typed, and nothing is asked until it is mended. */
export function askIfSound() {
  const mistyped = one("#tray [aria-invalid]");
  if (!mistyped) return ask();
  mistyped.focus();
  refuseRegion(mistyped);
}

/** @param {number} number */
function pointAtLine(number) {
  const box = oneOf(HTMLTextAreaElement, "#questions textarea");
  if (!box) return;
  const lines = box.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  box.focus({ preventScroll: true });
  box.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  box.scrollTop = (box.scrollHeight * (number - 1)) / lines.length;
}

/**
 * @param {string} id
 * @returns {Promise<Reply | null>}
 */
export async function loadResult(id) {
  const signal = begin();
  try {
    const reply = await call(`results/${encodeURIComponent(id)}`, undefined, signal);
    show(reply, id === work.result);
    return reply;
  } catch (error) {
    if (!signal.aborted) asking.error = asError(error);
    return null;
  } finally {
    if (!signal.aborted) asking.running = null;
    draw();
  }
}

export async function restoreAskTab() {
  const unanswered = work.asked;
  if (openedLink !== null && !work.isOpened) {
    const reply = await loadResult(`link-${openedLink}`);
    if (reply) update({ ...reply.form, looking: reply.looking, isOpened: true, asShared: inputsOf(reply.form) });
  } else if (work.result) await loadResult(work.result);
  if (unanswered && same(unanswered, work.asked)) ask(unanswered);
}

/**
 * Has the server read the pictures, and the task if the visitor is past it, before Ask is pressed.
 * @param {boolean} isPastTask
 */
export function prepare(isPastTask) {
  if (!work.pictures.length || asking.running) return;
  call(`prepare?past_task=${isPastTask}`, inputsOf(work)).catch(() => undefined); // Ask will report it
}

action("ask", askIfSound);
action("start-state", async () => {
  try {
    update(await call("state", inputsOf(work)));
  } catch (error) {
    asking.error = asError(error);
    draw();
  }
});
on("focusin", "#questions", () => prepare(true));
on("focusout", "#task, #state", (_, { relatedTarget }) => around(relatedTarget, "#questions") || prepare(false));
bindFields(work, "", Object.keys(BLANK), edited);
