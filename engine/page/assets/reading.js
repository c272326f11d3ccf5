// A link opens as a page to read. The styles hide the form until its reader chooses to ask.
import { prepare } from "./ask.js";
import { action } from "./controls.js";
import { make, one } from "./dom.js";
import { afterDrawing, slot } from "./drawing.js";
import { here, openedLink, parts } from "./given.js";
import { asking, shownReply, update, work } from "./work.js";

let isLeaving = false;

const isReading = () => openedLink !== null && !work.isEditing;

slot("link-title", () => {
  const title = make("h2", { textContent: shownReply()?.title ?? "", dir: "auto", tabIndex: 0 });
  if (!isReading()) return openedLink === null ? "" : parts.back_to_link;
  return (title.textContent ? title.outerHTML : "") + parts.ask_your_own;
});

action("askYourOwn", () => {
  if (asking.error && !work.aside.length) return location.assign(here); // the link is dead, so there is nothing to start from
  update({ isEditing: true });
  prepare(false); // which also makes the link's pictures this browser's own
  one(work.aside.length ? "[data-do=undo]" : "#questions textarea")?.focus();
});

action("backToLink", () => location.assign(`?link=${openedLink}`));

/** One's own work gets an address of its own, so that the link's always shows the link and Back returns to it. */
function leaveLinksAddress() {
  if (isLeaving || !work.isEditing || !new URLSearchParams(location.search).has("link")) return;
  history.pushState(null, "", `?from=${openedLink}`);
}

/** Back and Forward between those two addresses load no page by themselves, and a kept page may be out of date. */
function followAddress() {
  isLeaving = openedLink !== null && isReading() !== new URLSearchParams(location.search).has("link");
  if (isLeaving) location.reload();
}

addEventListener("popstate", followAddress);
addEventListener("pageshow", ({ persisted }) => persisted && openedLink !== null && location.reload());

afterDrawing(() => document.documentElement.classList.toggle("jl-reading", isReading()));
afterDrawing(leaveLinksAddress);
