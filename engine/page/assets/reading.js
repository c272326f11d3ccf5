// A link opens as a page to read. The styles hide the form until its reader chooses to ask.
import { prepare } from "./ask.js";
import { action } from "./controls.js";
import { make, one } from "./dom.js";
import { afterDrawing, slot } from "./drawing.js";
import { here, openedLink, parts } from "./given.js";
import { same } from "./values.js";
import { asking, inputsOf, update, work } from "./work.js";

function isReading() {
  // An earlier release had no such page, so what its visitor typed over a link's inputs is shown.
  const wasEdited = work.isOpened && asking.reply && !(asking.reply.savedBy && same(inputsOf(work), asking.reply.form));
  return openedLink !== null && !work.isEditing && !wasEdited;
}

slot("link-title", () => {
  const title = make("h2", { textContent: asking.error ? "" : work.task.trim(), dir: "auto", tabIndex: 0 });
  return isReading() ? (title.textContent ? title.outerHTML : "") + parts.ask_your_own : "";
});

action("askYourOwn", () => {
  if (asking.error && !work.aside.length) return location.assign(here); // the link is dead, so there is nothing to start from
  update({ isEditing: true });
  prepare(false); // which also makes the link's pictures this browser's own
  one(work.aside.length ? "[data-do=undo]" : "#questions textarea")?.focus();
});

afterDrawing(() => document.documentElement.classList.toggle("jl-reading", isReading()));
