// Whatever replaces the Ask tab's work: an example, a saved result, Undo and Clear. Only a second Clear destroys any.
/** @import { Draft, Inputs } from "./work.js" */
import { ask, loadResult } from "./ask.js";
import { call, fetchFile } from "./calls.js";
import { closeCamera } from "./camera.js";
import { taker } from "./choosing.js";
import { action } from "./controls.js";
import { reveal } from "./dom.js";
import { slot } from "./drawing.js";
import { forget } from "./forgetting.js";
import { parts } from "./given.js";
import { asError, same } from "./values.js";
import {
  asking,
  BLANK,
  edited,
  idsNeededBy,
  inputsOf,
  isBlank,
  reloadTray,
  show,
  stop,
  tray,
  update,
  work,
} from "./work.js";

/**
 * The present work, unless it is blank or just as it was borrowed.
 * @returns {Draft[]}
 */
function ownWork() {
  const inputs = inputsOf(work);
  return isBlank() || same(inputs, work.borrowed && inputsOf(work.borrowed))
    ? []
    : [{ ...inputs, result: work.result }];
}

/** @param {Inputs} inputs */
export function borrow(inputs) {
  stop();
  edited();
  reloadTray();
  update({ ...inputs, aside: [...work.aside, ...ownWork()], borrowed: inputsOf(inputs), example: null });
}

export function forgetUnwanted() {
  if (!work.unwanted.length) return;
  tray.inTurn(async () => {
    const sent = work.unwanted;
    await forget(sent);
    update({ unwanted: work.unwanted.slice(sent.length) }); // another Clear may have added to them meanwhile
  });
}

slot("examples", () => parts.examples);

action("example", async ({ dataset: { name = "", task = "", questions = "" } }) => {
  asking.choices += 1;
  const choice = asking.choices;
  try {
    const picture = new File([await fetchFile(`page/examples/${encodeURIComponent(name)}`)], name);
    if (choice !== asking.choices) return;
    await tray.send([picture], true, (upload) => {
      if (choice !== asking.choices) return update({ stored: [...work.stored, upload.id] });
      borrow({ ...BLANK, debias: work.debias, pictures: [upload], task, questions });
      update({ example: { id: upload.id, task } });
    });
  } catch (error) {
    tray.refuse(asError(error).message);
  }
  if (choice === asking.choices && !tray.errors.length) ask();
});

taker("open", async (files) => {
  asking.choices += 1;
  await tray.send(files, false, async (upload) => {
    const reply = await call("open", upload).finally(() => call("forget", [upload.id]));
    borrow(reply.form);
    show(reply);
    update({ looking: reply.looking, isEditing: true });
  });
  reveal("#tray-note");
});

// What was typed since is set aside in its turn, so pressing Undo again comes round to it.
action("undo", () => {
  asking.choices += 1;
  const [earlier, aside] = [work.aside.at(-1), [...ownWork(), ...work.aside.slice(0, -1)]];
  stop();
  show(null);
  update({ ...structuredClone(BLANK), ...earlier, aside, borrowed: null, isEditing: true });
  if (earlier?.result) loadResult(earlier.result);
});

// The first press sets the work aside. One on the empty form deletes all that is aside, but not as half of a double click.
action("clear", async (_, { detail: clicks }) => {
  if (clicks > 1) return;
  asking.choices += 1;
  closeCamera();
  stop();
  await tray.settled();
  const cleared = work.aside.length ? ownWork() : [{ ...inputsOf(work), result: work.result }];
  const aside = isBlank() ? [] : [...work.aside, ...cleared];
  // They are remembered until the server has heard, so that neither a reload nor a lost connection leaves them there.
  const unwanted = [...work.unwanted, ...work.stored.filter((id) => !aside.flatMap(idsNeededBy).includes(id))];
  tray.errors = [];
  show(null);
  update({ ...structuredClone(BLANK), aside, borrowed: null, stored: aside.flatMap(idsNeededBy), unwanted });
  forgetUnwanted();
});
