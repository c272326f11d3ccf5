// The Ask tab's pictures.
/** @import { GivenFile, Upload } from "./uploads.js" */
import { prepare } from "./ask.js";
import { call, pastOutages } from "./calls.js";
import { taker } from "./choosing.js";
import { action } from "./controls.js";
import { one, reveal } from "./dom.js";
import { follower, slot } from "./drawing.js";
import { given, parts, say, words } from "./given.js";
import { noticeHtml } from "./notices.js";
import { placeOf } from "./regions.js";
import { idsOf } from "./uploads.js";
import { same } from "./values.js";
import { asking, changeWithUndo, edited, reloadTray, tray, update, work } from "./work.js";

/** @type {{text: string, about: unknown}} It is shown until the next Ask, or other pictures. */
let remark = { text: "", about: null };
const situation = () => [idsOf(work.pictures), work.result];

/** A state that came with a link or a file is about its pictures, and not about the reader's own. */
const hasOthersState = () =>
  Boolean(work.state) && [work.asShared, work.borrowed].some((one) => one?.state === work.state);

/**
 * @param {Upload} upload
 * @param {Upload[]} kept
 */
function place(upload, kept) {
  const { example } = work;
  const [pictures, before] = [[...kept, upload], situation()];
  const isExampleOver = example && !idsOf(pictures).includes(example.id);
  const losesTask = isExampleOver && work.task === example.task;
  const isThereAlready = idsOf(kept).includes(upload.id);
  const losesState = !kept.length && hasOthersState();
  if (losesState) changeWithUndo({ state: "" });
  edited();
  reloadTray();
  update({ pictures, isEditing: true, example: isExampleOver ? null : example, task: losesTask ? "" : work.task });
  if (losesState) remark = { text: words.stateCleared, about: situation() };
  else if (isThereAlready) remark = { text: say("addedAgain", { name: `"${upload.name}"` }), about: situation() };
  else if (losesTask || (kept.length && same(remark.about, before))) {
    remark = { text: losesTask ? words.taskCleared : remark.text, about: situation() };
  }
}

/**
 * Files that cannot be read leave the present pictures in place.
 * @param {GivenFile[]} files
 * @param {boolean} isReplacing
 */
export async function addPictures(files, isReplacing) {
  const [count, limit] = [files.length + (isReplacing ? 0 : work.pictures.length), given.limits.pictures];
  if (count > limit) return tray.refuse(say("tooMany", { count, limit }));
  asking.choices += 1;
  await tray.send(files, true, (upload, isFirst) => place(upload, isReplacing && isFirst ? [] : work.pictures));
  if (tray.errors.length) reveal("#tray-note");
  else prepare(false);
}

taker("replace", (files) => addPictures(files, true));
taker("add", (files) => addPictures(files, false));
taker("address", () => {
  tray.refuse(words.onlyAddress);
  reveal("#tray-note");
});
action("choose", () => one("#choose")?.click());
action("removePicture", (button) => {
  tray.errors = [];
  edited();
  update({ pictures: work.pictures.toSpliced(placeOf(button), 1) });
});

/** @param {{pictures: Upload[], budget: number | null, loads: number}} key */
const loadTray = ({ pictures, budget }) => call(`files/tray${budget ? `?budget=${budget}` : ""}`, pictures);
const trayView = follower(loadTray);

slot("tray-buttons", () => parts.tray_buttons);
slot("tray-note", () => tray.html() + (same(remark.about, situation()) ? noticeHtml("jl-notice", remark.text) : ""));
slot("tray", () => {
  const pictures = work.pictures.map(({ id, name, page }) => ({ id, name, page })); // regions are drawn here
  const { html, key } = trayView({ pictures, budget: work.budget, loads: asking.trayLoads + pastOutages() });
  if (!pictures.length) return parts.empty_tray;
  // An earlier picture must not stand beside the answers about the next. Another page of it keeps its buttons in place.
  return key && same(idsOf(key.pictures), idsOf(pictures)) ? html : '<div class="jl-pictures jl-loading"></div>';
});
