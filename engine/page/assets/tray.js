// The Ask tab's pictures, and the examples.
let trayLoads = 0;
const reloadTray = () => (trayLoads += 1);
const trayView = follower(([pictures]) => call("files/tray", pictures));

function addPictures(files, replacing) {
  const count = files.length + (replacing ? 0 : work.pictures.length);
  if (count > given.limits.pictures) return tray.refuse(new Error(say("tooMany", { count, limit: given.limits.pictures })));
  // Files that cannot be read leave the present pictures in place.
  const arrived = (upload, isFirst) => {
    const kept = replacing && isFirst ? [] : work.pictures;
    edited();
    reloadTray();
    update({ pictures: kept.some(({ id }) => id === upload.id) ? kept : [...kept, upload] });
  };
  tray.send(files, true, arrived).then(() => (tray.errors.length ? reveal("#tray-note") : prepare(false)));
}

takers.replace = (files) => addPictures(files, true);
takers.add = (files) => addPictures(files, false);
actions.choose = () => one("#choose").click();

actions.removePicture = ({ dataset }) => {
  tray.errors = [];
  edited();
  update({ pictures: work.pictures.filter(({ id }) => id !== dataset.id) });
};

actions.example = async ({ dataset: { name, task, questions } }) => {
  const blob = await send(`page/examples/${name}`, undefined, undefined, (response) => response.blob());
  await tray.send([new File([blob], name)], true, (upload) => {
    reloadTray();
    borrow({ ...BLANK, debias: work.debias, pictures: [upload], task, questions });
  });
  if (!tray.errors.length) ask();
};

slots.examples = () => parts.examples;
slots["tray-buttons"] = () => parts.tray_buttons;
slots["tray-note"] = () => tray.html();
slots.tray = () => {
  const whole = work.pictures.map(({ id, name, page }) => ({ id, name, page })); // regions are drawn here
  const { html, asked } = trayView([whole, trayLoads, outages]);
  if (!work.pictures.length) return parts.empty_tray;
  // An earlier picture must not stand beside the answers about the next.
  return asked && same(JSON.parse(asked)[0], whole) ? html : '<div class="jl-pictures jl-loading"></div>';
};
