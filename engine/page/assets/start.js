// Starting the page, and what belongs to no one tab.
document.head.append(Object.assign(document.createElement("style"), { textContent: given.style }));
// A browser would look for the icon at the host's root, which behind a proxy is someone else's.
document.head.append(Object.assign(document.createElement("link"), { rel: "icon", href: "favicon.ico" }));
slots.header = () => parts.header;
slots.footer = () => parts.footer;

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || event.target.closest("dialog")) return;
  if (!event.ctrlKey && !event.metaKey && !event.target.closest("#task")) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.target.dataset.sets) event.target.dispatchEvent(new Event("change", { bubbles: true })); // as leaving it would
  all(".jl-run .primary").find((button) => button.checkVisibility())?.click();
}, true);

// A reload comes back to the same tab.
const TAB_KEY = `jevlens-tab:${location.pathname}${location.search}`;
let tabToOpen = thisTab.get(TAB_KEY) ?? (given.opened && openedLink === null ? "batch-tab" : null);
afterDrawing.push(() => {
  const open = all("[role=tabpanel]").find((panel) => panel.checkVisibility())?.id;
  if (!open) return;
  const wanted = one(`[role=tab][aria-controls="${tabToOpen}"]`);
  tabToOpen = null;
  if (wanted && wanted.ariaSelected !== "true") wanted.click();
  else if (thisTab.get(TAB_KEY) !== open) thisTab.set(TAB_KEY, open);
});

// Gradio's own changes, such as an opened tab, may call for ours.
new MutationObserver((changes) => {
  if (changes.some(({ target }) => !target.closest?.("[data-slot], #away, dialog"))) draw();
}).observe(document.body, { childList: true, subtree: true });
setInterval(draw, 400);

function refreshJobs() {
  if (given.opened && tabs.batch.shown) tabs.batch.shown.isOld = true; // its table may have been saved meanwhile
  if (!document.hidden) Object.values(tabs).forEach(refresh);
}
document.addEventListener("visibilitychange", refreshJobs);
if (given.opened) addEventListener("focus", refreshJobs);

takeKeyFromAddress();
forgetUnwanted();
restoreAskTab();
Object.values(tabs).forEach(refresh);
