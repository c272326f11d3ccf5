// The answers, whether they are about the present inputs, and the folds below them.
/** @import { Inputs, Reply } from "./work.js" */
import { call } from "./calls.js";
import { action } from "./controls.js";
import { all, isShown, onChange, one } from "./dom.js";
import { afterDrawing, follower, slot } from "./drawing.js";
import { here, parts, say, words } from "./given.js";
import { busyHtml, errorHtml, staleHtml } from "./notices.js";
import { progressHtml } from "./progress.js";
import { same } from "./values.js";
import { asking, inputsOf, isBlank, presentInputs, shownReply, update, work } from "./work.js";

/** @param {Reply | null} reply */
function changesSince(reply) {
  if (!reply) return [];
  const changed = Object.entries(presentInputs()).filter(([name, now]) => !same(Reflect.get(reply.form, name), now));
  return [...changed.map(([name]) => words[name]), ...(reply.otherModel ? [words.model] : [])];
}

slot("answers", () => {
  const reply = shownReply();
  const changes = changesSince(reply).join(words.comma);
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
  sortAnswers();
});

const snippets = follower((/** @type {Inputs} */ form) => call("snippets", { form, address: here.slice(0, -1) }));
const seen = follower((/** @type {Partial<Inputs>} */ form) => call("seen", form));

slot("hint", () => parts.hint);
slot("prompt", () => shownReply()?.prompt ?? "");
slot("json", () => shownReply()?.json ?? "");
slot("snippets", () => (isShown(one("#snippets")) ? snippets(inputsOf(work)).html : ""));
slot("seen", () => {
  const { pictures, tiles, budget } = work;
  return isShown(one("#seen")) ? seen({ pictures, tiles, budget }).html : "";
});
onChange("[data-sets=tiles]", ({ checked }) => update({ tiles: checked }));
onChange("[data-sets=budget]", ({ value }) => update({ budget: Number(value) || null }));
