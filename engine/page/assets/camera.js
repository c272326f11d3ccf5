// The camera: one photograph, or Live, which takes a frame only when the last one has been answered.
const camera = { isOpen: false, stream: null };
const liveSwitch = () => one("#live input");

function frameOfCamera() {
  const video = one("#camera video");
  const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d").drawImage(video, 0, 0);
  return canvas;
}

actions.camera = () => {
  setLive(false);
  camera.stream?.getTracks().forEach((track) => track.stop());
  Object.assign(camera, { isOpen: !camera.isOpen, stream: null });
  draw();
};

actions.startCamera = async (button) => {
  button.hidden = true;
  try {
    const video = { facingMode: "environment", width: { ideal: 1920 }, height: { ideal: 1440 } };
    const stream = await navigator.mediaDevices.getUserMedia({ video });
    if (!button.isConnected) return stream.getTracks().forEach((track) => track.stop());
    camera.stream = stream;
    Object.assign(one("#camera video"), { srcObject: stream, hidden: false });
    one("#camera video").onloadeddata = () => (one("[data-do=photograph]").hidden = false);
  } catch {
    button.hidden = false;
    setLive(false);
    tray.refuse(new Error(words.noCamera));
  }
};

actions.photograph = () =>
  frameOfCamera().toBlob((blob) => {
    actions.camera();
    takers.replace([new File([blob], "camera.jpg")]);
  }, "image/jpeg", 0.95);

function setLive(isOn) {
  if (liveSwitch()) liveSwitch().checked = isOn;
  if (asking.isLive === isOn) return;
  asking.isLive = isOn;
  stop();
  if (isOn) keepAsking(begin());
}

async function keepAsking(signal) {
  const start = one("[data-do=startCamera]");
  if (!start.hidden) start.click();
  const limit = one("#live-limit")?.dataset; // where each frame costs the visitor a GPU call
  let frames = 0;
  if (limit) tray.errors = [];
  try {
    while (!signal.aborted) {
      if (one("#camera video")?.currentTime && !document.hidden && isAsking()) {
        const frame = frameOfCamera().toDataURL("image/jpeg", 0.9);
        asking.reply = await call("live", { form: presentInputs(), frame }, signal);
        draw();
        if (limit && ++frames >= limit.frames) {
          setLive(false);
          tray.refuse(new Error(limit.stopped));
        }
      }
      await pause(100);
    }
  } catch (error) {
    if (signal.aborted) return;
    asking.error = error;
    setLive(false);
  }
}

document.addEventListener("change", ({ target }) => target === liveSwitch() && setLive(target.checked));
slots.camera = () => (camera.isOpen ? parts.camera : "");
