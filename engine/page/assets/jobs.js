// Running, showing, stopping and deleting jobs.
/** @import { JobTab } from "./job-tabs.js" */
import { call } from "./calls.js";
import { action, bindFields } from "./controls.js";
import { around, one, reveal } from "./dom.js";
import { afterDrawing, slot } from "./drawing.js";
import { idsInUse } from "./forgetting.js";
import { parts, words } from "./given.js";
import { batch, tabOf, tabs } from "./job-tabs.js";
import { hasPicked, labelsChanged, savePicked } from "./labelling.js";
import { busyHtml, errorHtml, staleHtml } from "./notices.js";

function pollJobs() {
  for (const tab of document.hidden ? [] : tabs) {
    if (tab === batch)
      tab.reload(); // its labels may have changed elsewhere
    else tab.poll();
  }
}

/**
 * @param {string} name
 * @param {(tab: JobTab, id: string) => unknown} change
 * @param {(tab: JobTab) => void} [then]
 */
function jobAction(name, change, then) {
  action(name, async (button) => {
    const [tab, id] = [tabOf(button), around(button, "[data-id]")?.dataset.id];
    if (!tab || !id) return;
    await tab.act(() => change(tab, id));
    then?.(tab);
  });
}

for (const tab of tabs) {
  const { kind } = tab;
  bindFields(tab.memory, `${kind}-`, tab.fields, () => Object.assign(tab, { error: null }));
  action(`${kind}-run`, async () => (!hasPicked() || (await savePicked())) && tab.run());
  action(`${kind}-cancel`, () => tab.cancel());
  slot(`${kind}-jobs`, () => tab.listing.html);
  slot(`${kind}-status`, () => {
    const isUploading = [...tab.boxes.values()].some(({ count }) => count);
    if (tab.error) return errorHtml(tab.error);
    if (tab.starting) return busyHtml(isUploading ? words.afterUpload : words.asking);
    return errorHtml(tab.trouble) + tab.listing.status;
  });
  slot(tab.results, () => {
    if (!tab.shown) return kind === "evaluate" ? parts.labels_hint : "";
    return [tab.isOutdated ? staleHtml(words.staleJob) : "", tab.shown.html];
  });
  afterDrawing(() => one(`#${tab.results}`)?.classList.toggle("jl-stale", tab.isOutdated));
}

jobAction(
  "showJob",
  async (tab, chosen) => (await savePicked()) && tab.remember({ chosen }),
  (tab) => reveal(`#${tab.results}`),
);
jobAction("stopJob", (_, id) => call(`jobs/${id}/cancel`, {}));
jobAction("deleteJob", (_, id) => confirm(words.deleteJob) && call(`jobs/${id}/delete`, idsInUse()));
jobAction("resumeJob", (tab, id) => {
  tab.remember({ chosen: null });
  return call(`jobs/${id}/resume`, {});
});
action("deleteLabels", async (button) => {
  const tab = tabOf(button);
  if (!tab || !confirm(words.deleteLabels)) return;
  tab.remember({ labelling: null });
  await tab.act(() => call("labels/delete", {}));
  labelsChanged();
});

document.addEventListener("visibilitychange", pollJobs);
if (tabs.some(({ opened }) => opened)) addEventListener("focus", pollJobs);
