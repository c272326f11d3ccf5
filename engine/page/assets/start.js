// The page's one entry. Each part registers its slots and actions as it is imported.
import "./answers.js";
import "./camera.js";
import "./copying.js";
import "./finding.js";
import "./job-boxes.js";
import "./labelling.js";
import "./maps.js";
import "./mending.js";
import "./player.js";
import "./reading.js";
import "./searching.js";
import "./timeline.js";
import { forgetUnwanted } from "./aside.js";
import { restoreAskTab } from "./ask.js";
import { call } from "./calls.js";
import { all, isShown, one } from "./dom.js";
import { afterDrawing, draw, slot, startDrawing } from "./drawing.js";
import { given, openedLink, parameters, parts } from "./given.js";
import { tabs } from "./job-tabs.js";
import "./jobs.js";
import { thisTab } from "./memory.js";
import { errorHtml } from "./notices.js";
import { hasQuestionsInAddress, takeQuestionsFromAddress } from "./question-links.js";
import { takeKeyFromAddress } from "./sharing.js";

const TAB_KEY = `jevlens-tab:${location.pathname}${openedLink === null ? "" : `?link=${openedLink}`}`;
let tabToOpen = thisTab.get(TAB_KEY) ?? (given.opened && openedLink === null ? "batch-tab" : null);

if (hasQuestionsInAddress || parameters.has("link")) tabToOpen = null;

/** A reload comes back to the same tab. */
function keepTab() {
  const open = all("[role=tabpanel]").find(isShown)?.id;
  if (!open) return;
  const wanted = one(`[role=tab][aria-controls="${tabToOpen}"][aria-selected=false]`);
  tabToOpen = null;
  if (wanted) wanted.click();
  else if (thisTab.get(TAB_KEY) !== open) thisTab.set(TAB_KEY, open);
}

/** @type {Error | null} Why the server refuses this page's calls, as under a name that it was not given. */
let refusal = null;

slot("header", () => [parts.header, errorHtml(refusal)]);
slot("footer", () => parts.footer);
afterDrawing(keepTab);
afterDrawing(() => one("footer[aria-label]")?.removeAttribute("aria-label")); // Gradio's, which is never translated

startDrawing();
takeKeyFromAddress();
forgetUnwanted();
if (hasQuestionsInAddress) takeQuestionsFromAddress();
else restoreAskTab();
call("hello", {}).catch((error) => {
  refusal = error;
  draw();
});
for (const tab of tabs) tab.poll();
