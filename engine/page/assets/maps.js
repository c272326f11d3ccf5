// Where the model looked, on the picture.
import { call } from "./calls.js";
import { action } from "./controls.js";
import { all, around, one, reveal } from "./dom.js";
import { afterDrawing, fill, follower, slot } from "./drawing.js";
import { words } from "./given.js";
import { busyHtml, noticeHtml } from "./notices.js";
import { placeOf } from "./regions.js";
import { same } from "./values.js";
import { shownReply, update, work } from "./work.js";

/**
 * @param {{id: string, name: string}} answer
 * @returns {Promise<{media: number, html: string}>}
 */
const loadMap = ({ id, name }) => call(`results/${encodeURIComponent(id)}/looked`, { name });
const maps = follower(loadMap);

/** @type {HTMLElement | null} The last peak that was brought into view, after which the visitor may scroll away. */
let centred = null;

/** A map lies only on the pictures that it is about. */
function shownMap() {
  const reply = shownReply();
  if (!reply?.id || !work.looking || !same(reply.form.pictures, work.pictures)) return null;
  return maps({ id: reply.id, name: work.looking });
}

function centrePeak() {
  const peak = one("#tray .jl-heat i");
  if (!peak || peak === centred) return;
  centred = peak;
  for (const scroller of [around(peak, ".jl-long"), around(peak, ".jl-pictures")]) {
    const box = scroller?.getBoundingClientRect();
    if (box) scroller?.scrollBy(0, peak.getBoundingClientRect().top - box.top - box.height / 2);
  }
}

action("look", ({ dataset: { name } }, { target }) => {
  if (around(target, "details") || String(getSelection())) return;
  update({ looking: work.looking === name ? null : name });
  if (work.looking) reveal("#tray");
});

slot("map-note", () => {
  const map = shownMap();
  if (!map) return work.looking && shownReply()?.id ? noticeHtml("jl-summary", words.noMap) : "";
  if (!map.isCurrent) return busyHtml(words.asking);
  if (!map.reply) return map.html;
  const isVideo = one(`#tray [data-index="${map.reply.media - 1}"] video`);
  return noticeHtml("jl-summary", isVideo ? `${words.videoMap} ${words.mapNote}` : words.mapNote);
});

afterDrawing(() => {
  const map = shownMap();
  for (const layer of all("#tray [data-part=map]")) {
    fill(layer, map?.isCurrent && map.reply?.media === placeOf(layer) + 1 ? map.html : "");
  }
  for (const button of all("#answers .jl-look")) {
    button.setAttribute("aria-pressed", String(Boolean(map) && around(button, "li")?.dataset.name === work.looking));
  }
  centrePeak();
});
