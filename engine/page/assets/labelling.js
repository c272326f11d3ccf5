// Searching a batch, labelling its pictures one at a time, and teaching from the labels.
const batch = tabs.batch;
const labelling = { offer: null, job: null, isBusy: false, isFlipped: false, error: null, isTeaching: false };
const batchId = () => shownJob(batch)?.job.id;
const isLabelling = () => Boolean(batchId()) && batch.memory.labelling === batchId();

function refreshBatch() {
  if (batch.shown) batch.shown.isOld = true;
  return refresh(batch);
}

// The server sorts and finds, and sends a page of rows.
function search(change) {
  batch.memory.search = { ...searchOf(batch, batchId()), start: 0, ...change, job: batchId() };
  if (batch.memory.search.column === undefined) delete batch.memory.search.column;
  batch.memory.save();
  return refreshBatch();
}

actions.sort = (button) => {
  const { column, sign } = searchOf(batch, batchId());
  const chosen = button.closest("th").cellIndex;
  search({ column: chosen, sign: chosen === column ? -sign : 1 });
};
actions.turnPage = async (button) => {
  await search({ start: Number(button.dataset.start) });
  one("#batch-table .jl-table")?.scrollTo(0, 0);
};

document.addEventListener("change", ({ target }) => {
  const { searches } = target.dataset;
  if (searches === "question") search({ question: target.value, test: "above", bound: 0.5, column: undefined });
  else if (searches && target.value) search({ [searches]: target.value, column: undefined });
});
actions.gallery = (button) => search({ gallery: button.ariaPressed !== "true" });

// Where the browser sends no cookie, as in another site's frame, a row's picture is fetched with the browser's key.
document.addEventListener("error", async ({ target }) => {
  const path = target.getAttribute?.("src");
  if (!path?.startsWith("page/jobs/")) return;
  try {
    target.src = URL.createObjectURL(await send(path, undefined, undefined, (response) => response.blob()));
    target.onload = () => URL.revokeObjectURL(target.src);
  } catch {
    target.hidden = true;
  }
}, true);

// A mark brings only the pieces of the results that it changed.
function replacePieces(shown, { pieces, tools }) {
  const parse = (innerHTML) => Object.assign(document.createElement("template"), { innerHTML });
  const whole = parse(shown.html);
  for (const piece of pieces.map((html) => parse(html).content.firstElementChild)) {
    one(`[data-piece="${piece.dataset.piece}"]`, whole.content)?.replaceWith(piece);
  }
  Object.assign(shown, { html: whole.innerHTML, tools });
}

// Keys that come while a picture is on its way are dropped, so that none is marked unseen.
async function offer(path, body) {
  if (labelling.isBusy) return;
  Object.assign(labelling, { isBusy: true, isFlipped: false, job: batchId(), error: null });
  try {
    labelling.offer = await call(`jobs/${labelling.job}/${path}`, body && { ...body, search: searchOf(batch, labelling.job) });
    if (body && batchId() === labelling.job) replacePieces(batch.shown, labelling.offer);
  } catch (error) {
    labelling.error = error;
  }
  labelling.isBusy = false;
  draw();
  one(".jl-labelling")?.focus({ preventScroll: true });
  if (!body) one("#batch-labelling").scrollIntoView({ block: "nearest" });
}

actions.label = () => {
  batch.memory.labelling = isLabelling() ? null : batchId();
  batch.memory.save();
  Object.assign(labelling, { offer: null, job: null });
  draw();
};
actions.labelRow = ({ dataset: { row } }) => {
  batch.memory.labelling = batchId();
  batch.memory.save();
  offer(`labelling?row=${row}`);
};
actions.confirm = () => {
  const { row, digest, labels, seen } = labelling.offer ?? {};
  if (row) offer(...(labels ? [`marks/${row}`, { digest, labels, seen }] : ["labelling"]));
};
actions.unmark = () => labelling.offer?.last && offer(`undo/${labelling.offer.last.row}`, { action: labelling.offer.last.action });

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
  await refreshBatch();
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
