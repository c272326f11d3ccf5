// The camera: one photograph, or Live, which takes a frame only when the last one has been answered.
import { call } from "./calls.js";
import { action } from "./controls.js";
import { isShown, make, onChange, one, oneOf } from "./dom.js";
import { afterDrawing, draw, slot } from "./drawing.js";
import { parts, words } from "./given.js";
import { addPictures } from "./tray.js";
import { asError, pause } from "./values.js";
import { asking, begin, presentInputs, stop, tray } from "./work.js";

const WANTED = { facingMode: "environment", width: { ideal: 1920 }, height: { ideal: 1440 } };
const UNCHANGED_MILLISECONDS = 400;

let isOpen = false;
let fault = "";
/** @type {MediaStream | null} */
let stream = null;

const viewfinder = () => oneOf(HTMLVideoElement, "#camera video");

/** @param {HTMLVideoElement} video */
function frameOf(video) {
  const canvas = make("canvas", { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d")?.drawImage(video, 0, 0);
  return canvas;
}

function release() {
  for (const track of stream?.getTracks() ?? []) track.stop();
  stream = null;
}

function endLive() {
  if (asking.isLive) stop();
}

export function closeCamera() {
  if (!isOpen) return;
  isOpen = false;
  endLive();
  release();
  forgetFault();
}

function toggle() {
  if (isOpen) return closeCamera();
  isOpen = true;
  draw();
}

function forgetFault() {
  tray.errors = tray.errors.filter(({ message }) => message !== fault);
  draw();
}

/** @param {unknown} error */
function causeOf(error) {
  if (!navigator.mediaDevices) return words.cameraInsecure;
  const { name } = asError(error);
  if (name === "NotAllowedError" || name === "SecurityError") return words.cameraRefused;
  return name === "NotFoundError" || name === "OverconstrainedError" ? words.cameraMissing : words.cameraBusy;
}

/** @param {AbortSignal} signal */
async function keepAsking(signal) {
  const limit = one("#live-limit")?.dataset; // where each frame costs the visitor a GPU call
  if (limit) tray.errors = [];
  for (let frames = 0; !signal.aborted; await pause(100)) {
    const video = viewfinder();
    if (!video?.currentTime) continue;
    const frame = frameOf(video).toDataURL("image/jpeg", 0.9);
    const reply = await call("live", { form: presentInputs(), frame }, signal);
    asking.reply = reply;
    draw();
    if (reply.isAsked) frames += 1;
    else await pause(UNCHANGED_MILLISECONDS);
    if (limit && frames >= Number(limit.frames)) {
      stop();
      tray.refuse(limit.stopped ?? "");
    }
  }
}

slot("camera", () => (isOpen ? parts.camera : ""));
action("camera", toggle);

action("startCamera", async (button) => {
  button.hidden = true;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: WANTED });
    const video = viewfinder();
    if (!button.isConnected || !video) return release();
    Object.assign(video, { srcObject: stream, hidden: false });
    forgetFault();
    video.addEventListener("loadeddata", () => one("[data-do=photograph]")?.removeAttribute("hidden"));
  } catch (error) {
    if (!button.isConnected) return;
    fault = causeOf(error);
    button.hidden = false;
    endLive();
    tray.refuse(fault);
  }
});

action("photograph", async () => {
  const video = viewfinder();
  const photo = video && (await new Promise((resolve) => frameOf(video).toBlob(resolve, "image/jpeg", 0.95)));
  if (!photo) return;
  closeCamera();
  addPictures([new File([photo], "camera.jpg")], true);
});

onChange("#live input", async ({ checked }) => {
  stop();
  if (!checked) return;
  const signal = begin();
  asking.isLive = true;
  draw();
  one("[data-do=startCamera]:not([hidden])")?.click();
  try {
    await keepAsking(signal);
  } catch (error) {
    if (signal.aborted) return;
    asking.error = asError(error);
    stop();
  }
});

/** @type {{control: HTMLInputElement | null, isOn: boolean}} Only a change is drawn, so that no click is undone. */
let drawn = { control: null, isOn: false };

// Nobody is filmed by a camera that they cannot see.
document.addEventListener("visibilitychange", () => document.hidden && closeCamera());

afterDrawing(() => {
  if (isOpen && !isShown(one("#ask-tab"))) setTimeout(closeCamera);
  const control = oneOf(HTMLInputElement, "#live input");
  if (control && (control !== drawn.control || asking.isLive !== drawn.isOn)) control.checked = asking.isLive;
  drawn = { control, isOn: asking.isLive };
});
