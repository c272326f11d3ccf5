// Playing a video in the tray: the file itself if the browser can, and otherwise a copy that the server makes.
import { fetchFile } from "./calls.js";
import { action } from "./controls.js";
import { around, on, one, oneOf } from "./dom.js";
import { fill } from "./drawing.js";
import { words } from "./given.js";
import { busyHtml, errorHtml, noticeHtml } from "./notices.js";
import { asError } from "./values.js";

/** @param {HTMLVideoElement} video */
const play = (video) => video.play().catch(() => undefined); // a fault comes as an event, and the controls remain

/** @param {HTMLElement} video */
async function playCopy(video) {
  const note = one("[data-part=player-note]", around(video, "figure") ?? document);
  const { copy } = video.dataset;
  if (!(video instanceof HTMLVideoElement) || video.videoWidth) return;
  if (!copy) return fill(note, errorHtml(new Error(words.unplayable)));
  delete video.dataset.copy;
  fill(note, busyHtml(words.converting));
  try {
    video.src = URL.createObjectURL(await fetchFile(copy));
    fill(note, noticeHtml("jl-summary", words.converted));
    if (!video.hidden) play(video);
  } catch (error) {
    fill(note, errorHtml(asError(error)));
  }
}

action("play", (button) => {
  const video = oneOf(HTMLVideoElement, "video", around(button, "figure") ?? document);
  if (!video) return;
  video.hidden = !video.hidden;
  button.setAttribute("aria-pressed", String(!video.hidden));
  if (video.hidden) video.pause();
  else play(video);
});

on("error", "#tray video", playCopy, true);
on("loadeddata", "#tray video", playCopy, true); // a browser may play the sound of a video that it cannot show
