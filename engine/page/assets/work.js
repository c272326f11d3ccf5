// The Ask tab's state: its inputs, the answers on show, and the request under way.
/** @import { Upload } from "./uploads.js" */
import { draw } from "./drawing.js";
import { keepOnServer } from "./forgetting.js";
import { given, openedLink, parameters } from "./given.js";
import { remembered } from "./memory.js";
import { idsOf, Uploader } from "./uploads.js";
import { same } from "./values.js";

/**
 * @typedef {object} Inputs the server's `Form`, of whose fields the scripts name these
 * @property {Upload[]} pictures
 * @property {string} task
 * @property {string} questions
 * @property {string} state
 * @property {boolean} debias
 * @property {boolean} tiles
 * @property {number | null} budget
 *
 * @typedef {Inputs & {result: string | null}} Draft with the id of its answers
 *
 * @typedef {object} Extras
 * @property {string | null} looking the answer whose map lies on the picture
 * @property {Inputs | null} asked those of an Ask that has not been answered
 * @property {Draft[]} aside what examples, files, Clear and Undo replaced. Undo brings back the last
 * @property {Inputs | null} borrowed as an example or a file gave them
 * @property {{id: string, task: string} | null} example the last one's picture and task
 * @property {string[]} stored the ids of all that the server keeps for this tab
 * @property {string[]} unwanted those that the server has yet to hear of
 * @property {boolean} leastCertainFirst
 * @property {boolean} isOpened whether the link's inputs have been taken
 * @property {Inputs | null} asShared those inputs
 * @property {boolean} isEditing whether the link's reader has chosen to ask
 *
 * @typedef {object} Reply
 * @property {string | null} [id] none if it is not stored
 * @property {Inputs} form
 * @property {string} html
 * @property {string} [title] the task, if the model read it
 * @property {string} [prompt]
 * @property {string} [json]
 * @property {string} [savedBy]
 * @property {string | null} [looking]
 * @property {boolean} [otherModel]
 */

export const BLANK = given.blank;
export const CAMERA = "camera"; // the id of a frame of Live

/** @type {Draft & Extras} */
const FRESH = {
  ...BLANK,
  result: null,
  looking: null,
  asked: null,
  aside: [],
  borrowed: null,
  example: null,
  stored: [],
  unwanted: [],
  leastCertainFirst: false,
  isOpened: false,
  asShared: null,
  isEditing: false,
};

/**
 * A link's page leaves one's other work alone. Its own address shows it as it was shared, with what was typed there
 * aside, and nothing is saved until the reader chooses to ask.
 * @param {string} name
 */
function workOnLink(name) {
  const kept = remembered(name, FRESH, ({ isEditing }) => isEditing);
  if (!parameters.has("link")) return Object.assign(kept, { isEditing: true });
  const { aside, stored, unwanted, result, asShared } = kept;
  const isTyped = [asShared ?? BLANK, BLANK].every((inputs) => !same(inputsOf(inputs), inputsOf(kept)));
  const typed = isTyped ? [{ ...inputsOf(kept), result }] : [];
  return Object.assign(kept, structuredClone(FRESH), { aside: [...aside, ...typed], stored, unwanted });
}

export const work = openedLink === null ? remembered("ask", FRESH) : workOnLink(`link-${openedLink}`);
export const tray = new Uploader(work, "unsent");

export const asking = {
  /** @type {Reply | null} */
  reply: null,
  /** @type {Error | null} */
  error: null,
  /** @type {AbortController | null} */
  running: null,
  isLive: false,
  choices: 0, // of examples and pictures, so that one that is slow to arrive cannot replace a later one
  trayLoads: 0, // counting up loads the tray's pictures again
};

/**
 * @param {Inputs} source
 * @returns {Inputs}
 */
export function inputsOf(source) {
  const fields = Object.entries(BLANK).map(([name, blank]) => [name, Reflect.get(source, name) ?? blank]);
  return structuredClone(Object.fromEntries(fields));
}

export const presentInputs = () => ({
  ...inputsOf(work),
  ...(asking.isLive && { pictures: [{ id: CAMERA, name: "" }] }),
});
export const isBlank = () => same(inputsOf(work), BLANK);
export const shownReply = () => (asking.error ? null : asking.reply);

/** @param {Draft} draft */
export const idsNeededBy = ({ pictures, result }) => [...idsOf(pictures), ...(result ? [result] : [])];

/** @param {Partial<Draft & Extras>} values */
export function update(values) {
  Object.assign(work, values);
  work.stored = [...new Set([...work.stored, ...idsNeededBy(work)])];
  work.save();
  draw();
}

export function edited() {
  asking.error = null;
}

/**
 * Changes some fields, with the work as it was aside for Undo.
 * @param {Partial<Inputs>} change
 */
export function changeWithUndo(change) {
  edited();
  update({ ...change, aside: [...work.aside, { ...inputsOf(work), result: work.result }] });
}

export function reloadTray() {
  asking.trayLoads += 1;
}

/** @param {Reply | null} reply */
export function show(reply, isRestored = false) {
  Object.assign(asking, { reply, error: null });
  update({ result: reply?.id ?? null, looking: isRestored ? work.looking : null });
}

/** Whatever was under way is dropped, Live too, so that its answers cannot arrive after newer ones. */
export function begin() {
  asking.running?.abort();
  const running = new AbortController();
  Object.assign(asking, { running, error: null, isLive: false });
  return running.signal;
}

export function stop() {
  asking.running?.abort();
  Object.assign(asking, { running: null, isLive: false });
  update({ asked: null });
}

keepOnServer(() => [work, ...work.aside].flatMap(idsNeededBy));
