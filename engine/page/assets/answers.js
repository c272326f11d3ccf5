// The answers, whether they are about the present inputs, and the folds below them.
/** @import { Inputs, Reply } from "./work.js" */
import { call } from "./calls.js";
import { action } from "./controls.js";
import { all, isShown, make, onChange, one } from "./dom.js";
import { afterDrawing, follower, slot } from "./drawing.js";
import { given, here, parts, say, words } from "./given.js";
import { busyHtml, errorHtml, noticeHtml, staleHtml } from "./notices.js";
import { progressHtml } from "./progress.js";
import { same } from "./values.js";
import {
  asking,
  BLANK,
  CAMERA,
  changeWithUndo,
  inputsOf,
  isBlank,
  presentInputs,
  shownReply,
  update,
  work,
} from "./work.js";

/** @param {Reply | null} reply */
function changesSince(reply) {
  if (!reply) return [];
  const changed = Object.entries(presentInputs()).filter(([name, now]) => !same(Reflect.get(reply.form, name), now));
  return [...changed.map(([name]) => words[name]), ...(reply.otherModel ? [words.model] : [])];
}

slot("answers", () => {
  const reply = shownReply();
  const isBeingAsked = asking.running && !asking.isLive && (!work.asked || same(inputsOf(work.asked), inputsOf(work)));
  const changes = isBeingAsked ? "" : changesSince(reply).join(words.comma);
  return [
    work.aside.length ? parts[isBlank() ? "cleared" : "undo"] : "",
    asking.running && !asking.isLive ? busyHtml(words.asking) : errorHtml(asking.error),
    progressHtml(),
    changes ? staleHtml(say("stale", { changes })) : "",
    reply?.html ?? (asking.running || asking.error ? "" : parts.waiting),
  ];
});

function sortAnswers() {
  const key = work.leastCertainFirst ? "sureness" : "number";
  one("[data-do=order]")?.setAttribute("aria-pressed", String(work.leastCertainFirst));
  const answers = all("#answers .jl-answer");
  const sorted = answers.toSorted((a, b) => Number(a.dataset[key]) - Number(b.dataset[key]));
  const isOutOfOrder = sorted.some((answer, place) => answer !== answers[place]);
  if (isOutOfOrder && one("[data-do=order]")) one("#answers .jl-answers")?.append(...sorted);
}

action("order", () => update({ leastCertainFirst: !work.leastCertainFirst }));
afterDrawing(() => {
  one("#answers")?.classList.toggle("jl-stale", changesSince(shownReply()).length > 0);
  one("#columns")?.classList.toggle("jl-has-result", Boolean(shownReply()?.id));
  one("#columns")?.classList.toggle("jl-is-live", asking.isLive);
  sortAnswers();
});

const snippets = follower((/** @type {Inputs} */ form) => call("snippets", { form, address: here.slice(0, -1) }));
const seen = follower((/** @type {Partial<Inputs>} */ form) => call("seen", form));

slot("hint", () => parts.hint);
slot("prompt", () => shownReply()?.prompt ?? "");
slot("json", () => shownReply()?.json ?? "");
slot("snippets", () => (isShown(one("#snippets")) ? snippets(inputsOf(work)).html : ""));

// It stands below the answers, so it shows their pictures.
slot("seen", () => {
  if (!isShown(one("#seen"))) return "";
  const { pictures } = shownReply()?.form ?? presentInputs();
  if (pictures[0]?.id === CAMERA) return noticeHtml("jl-summary", words.seenLive);
  const { html, key } = seen({ pictures, tiles: work.tiles, budget: work.budget });
  const note = same(pictures, work.pictures) ? "" : noticeHtml("jl-notice", words.seenBefore);
  return [note, same(key?.pictures, pictures) ? html : ""];
});

/** The fields that would shape the next answers from inside a closed fold. */
function foldedInUse() {
  const isInUse = (/** @type {string} */ name) => !same(work[name], Reflect.get(BLANK, name));
  return Object.keys(given.folds).filter((name) => isInUse(name) && !isShown(one(`#${given.folds[name]}`)));
}

slot("folded", () => {
  const names = foldedInUse();
  if (!names.length) return "";
  const textContent = say("folded", { fields: names.map((name) => words[name]).join(words.comma) });
  return `<p class="jl-notice jl-line">${make("span", { textContent }).outerHTML}${parts.reset}</p>`;
});

action("resetFolded", () => {
  changeWithUndo(Object.fromEntries(foldedInUse().map((name) => [name, Reflect.get(BLANK, name)])));
});

onChange("[data-sets=tiles]", ({ checked }) => update({ tiles: checked }));
onChange("[data-sets=budget]", ({ value }) => update({ budget: Number(value) || null }));
