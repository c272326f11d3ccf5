// The boxes that hold a job's files.
/** @import { JobTab } from "./job-tabs.js" */
/** @import { Upload, Uploader } from "./uploads.js" */
import { call, pastOutages } from "./calls.js";
import { taker } from "./choosing.js";
import { action } from "./controls.js";
import { around, one } from "./dom.js";
import { afterDrawing, draw, fill, follower, slot } from "./drawing.js";
import { forget, keepOnServer } from "./forgetting.js";
import { boxes, given, parts, say, words } from "./given.js";
import { tabs } from "./job-tabs.js";
import { idsOf } from "./uploads.js";

/** @typedef {{tab: JobTab, name: string, uploader: Uploader, id: string}} Box */

/** @type {Box[]} */
const allBoxes = tabs.flatMap((tab) =>
  [...tab.boxes].map(([name, uploader]) => ({ tab, name, uploader, id: `${tab.kind}-${name}` })),
);

/** @param {Element} element */
const boxOf = (element) => allBoxes.find(({ id }) => around(element, `#${id}`));

/**
 * The server keeps those that a job has.
 * @param {Box} box
 * @param {Upload[]} files
 */
function setFiles({ tab, name, uploader }, files) {
  const before = idsOf(tab.files(name));
  tab.remember({ [name]: files });
  if (before.length) uploader.inTurn(() => forget(before));
}

for (const { tab, name, uploader, id } of allBoxes) {
  const list = follower((/** @type {{files: Upload[], after: unknown[]}} */ key) => call("files/list", key.files));
  keepOnServer(() => idsOf(tab.files(name)));
  slot(id, () => (tab.opened ? parts.opened : boxes[name]));
  afterDrawing(() => {
    const files = tab.files(name);
    fill(one(`#${id} [data-part=note]`), uploader.html());
    if (uploader.count) return; // the list is drawn once, when all have arrived
    const html = files.length ? list({ files, after: [pastOutages(), tab.error?.message] }).html : "";
    fill(one(`#${id} [data-part=list]`), html);
  });
}

taker("box", (files, element) => {
  const box = boxOf(element);
  if (!box) return;
  const { tab, name, uploader } = box;
  const [count, limit] = [files.length + tab.files(name).length, given.limits.files];
  tab.error = null;
  if (!files.length) return uploader.refuse(words.onlyAddress);
  if (name !== "files" && files.length > 1) return uploader.refuse(say("onlyOne", { count: files.length }));
  if (count > limit) return uploader.refuse(say("tooMany", { count, limit }));
  uploader.send(files, false, (upload) => {
    if (name !== "files") setFiles(box, [upload]);
    else if (!idsOf(tab.files(name)).includes(upload.id)) tab.files(name).push(upload);
  });
});

// A button without an id removes all.
action("removeFile", (button) => {
  const box = boxOf(button);
  if (!box) return;
  const kept = box.tab.files(box.name).filter(({ id }) => button.dataset.id && id !== button.dataset.id);
  box.tab.error = null;
  box.uploader.errors = [];
  setFiles(box, kept);
  draw();
});
