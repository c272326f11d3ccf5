// Searching a batch, labelling its pictures one at a time, and teaching from the labels.
const batch = tabs.batch;
const labelling = { offer: null, job: null, isBusy: false, isFlipped: false, error: null, isTeaching: false };
const batchId = () => shownJob(batch)?.job.id;
const isLabelling = () => Boolean(batchId()) && batch.memory.labelling === batchId();

function lookAgain() {
  if (batch.shown) batch.shown.isOld = true;
  return look(batch);
}

function search(change) {
  const earlier = batch.memory.search.job === batchId() ? batch.memory.search : {};
  Object.assign(batch.memory, { search: { ...earlier, ...change, job: batchId() }, sorting: null });
  batch.memory.save();
  lookAgain();
}

document.addEventListener("change", ({ target }) => {
  const { searches } = target.dataset;
  if (searches === "question") search({ question: target.value, test: "above", bound: 0.5 });
  else if (searches && target.value) search({ [searches]: target.value });
});
actions.gallery = (button) => search({ gallery: button.ariaPressed !== "true" });

// Where the browser sends no cookie, as in another site's frame, the gallery has only thumbnails.
document.addEventListener("error", ({ target }) => target.dataset?.small && target.src !== target.dataset.small && (target.src = target.dataset.small), true);

// Keys that come while a picture is on its way are dropped, so that none is marked unseen.
async function offer(path, body) {
  if (labelling.isBusy) return;
  Object.assign(labelling, { isBusy: true, isFlipped: false, job: batchId(), error: null });
  try {
    labelling.offer = await call(`jobs/${labelling.job}/${path}`, body);
  } catch (error) {
    labelling.error = error;
  }
  labelling.isBusy = false;
  draw();
  one(".jl-labelling")?.focus({ preventScroll: true });
  if (body) lookAgain();
  else one("#batch-labelling").scrollIntoView({ block: "nearest" });
}

actions.label = () => {
  batch.memory.labelling = isLabelling() ? null : batchId();
  batch.memory.save();
  Object.assign(labelling, { offer: null, job: null });
  draw();
};
actions.labelRow = ({ dataset: { number } }) => {
  batch.memory.labelling = batchId();
  batch.memory.save();
  offer(`labelling?number=${number}`);
};
actions.confirm = () => labelling.offer?.labels && offer(`marks/${labelling.offer.number}`, labelling.offer.labels);
actions.unmark = () => labelling.offer?.last != null && offer(`marks/${labelling.offer.last}`, {});

function pickOption(group, option) {
  if (!group || labelling.isBusy) return;
  const { labels } = labelling.offer;
  labels[group.dataset.name] = option ?? (labels[group.dataset.name] + 1) % all("button", group).length;
  labelling.isFlipped = true;
  draw();
}
actions.pickOption = (button) => pickOption(button.closest("fieldset"), Number(button.dataset.option));

actions.teach = async () => {
  if (labelling.isTeaching) return;
  Object.assign(labelling, { isTeaching: true, error: null });
  draw();
  await call(`jobs/${batchId()}/teach`, {}).catch((error) => (labelling.error = error));
  Object.assign(labelling, { isTeaching: false, job: labelling.isFlipped ? labelling.job : null });
  await lookAgain();
  reveal(".jl-scores");
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isElsewhere = target.closest("input, textarea, select, dialog") || event.ctrlKey || event.metaKey || event.altKey;
  if (isElsewhere || !one(".jl-labelling")?.checkVisibility()) return;
  if (key === "Enter" && target.closest("a, button:not([data-do=pickOption])")) return;
  const flip = (number) => () => pickOption(all(".jl-labelling fieldset")[number - 1]);
  const keys = { enter: actions.confirm, z: actions.unmark, backspace: actions.unmark, escape: actions.label, f: flip(1) };
  const action = /^[1-9]$/.test(key) ? flip(Number(key)) : keys[key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});

slots["batch-tools"] = () => [shownJob(batch)?.tools ?? "", labelling.isTeaching ? busyHtml(words.teaching) : errorHtml(labelling.error)];
slots["batch-labelling"] = () => {
  if (!isLabelling()) return "";
  if (labelling.job !== batchId()) {
    labelling.offer = null;
    offer("labelling");
  }
  return labelling.offer?.html ?? "";
};

afterDrawing.push(() => {
  for (const button of all(".jl-labelling [data-option]")) {
    button.ariaPressed = String(labelling.offer?.labels?.[button.closest("fieldset").dataset.name] === Number(button.dataset.option));
  }
});
