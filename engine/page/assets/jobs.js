// The Batch, Timeline and Evaluate tabs. A job lives on the server, and its tab only watches it.
const TABS = {
  batch: { view: "batch-table", boxes: ["files"], fields: { task: "", questions: "", region: "" } },
  timeline: { view: "timeline-chart", boxes: ["video"], fields: { task: "", questions: "", every: "1", start: "", end: "", region: "" } },
  evaluate: { view: "evaluate-report", boxes: ["labels", "files"], fields: { target: "95", fit: false, export: false, region: "" } },
};
const tabs = Object.fromEntries(Object.entries(TABS).map(([kind, layout]) => [kind, jobTab(kind, layout)]));
const tabOf = (element) => tabs[element.closest("[role=tabpanel]").id.replace(/-tab$/, "")];
const filesInBoxes = () => Object.values(tabs).flatMap((tab) => tab.boxes.flatMap((name) => idsOf(tab.memory[name])));

function jobTab(kind, layout) {
  const empty = Object.fromEntries(layout.boxes.map((name) => [name, []]));
  // The table or folder that the server was opened on takes the place of the batch's uploads.
  const opened = kind === "batch" ? given.opened : null;
  const memory = remembered(opened ? `opened-${opened.name}` : kind, { ...layout.fields, ...empty, chosen: null, search: {}, labelling: null });
  const tab = { kind, ...layout, memory, opened, listing: { jobs: [] }, shown: null, error: null, places: {}, lists: {}, refreshes: 0 };
  for (const name of layout.boxes) {
    tab.places[name] = uploader(memory, `unsent-${name}`);
    tab.lists[name] = follower(([files]) => call("files/list", files));
    slots[`${kind}-${name}`] = () => (opened ? parts.opened : boxes[name]);
    afterDrawing.push(() => drawBox(tab, name));
  }
  bindFields(memory, `${kind}-`, Object.keys(layout.fields), () => (tab.error = null));
  actions[`${kind}-run`] = () => run(tab);
  actions[`${kind}-cancel`] = () => {
    const job = tab.listing.jobs.find(({ state }) => state === "running") ?? tab.listing.jobs.find(({ state }) => state === "paused");
    act(tab, async () => {
      const id = (await tab.starting) ?? job?.id;
      if (id) await call(`jobs/${id}/cancel`, {});
    });
  };
  slots[`${kind}-status`] = () => errorHtml(tab.error) || (tab.starting ? busyHtml(words.asking) : (tab.listing.status ?? ""));
  slots[`${kind}-jobs`] = () => tab.listing.html ?? "";
  slots[layout.view] = () => {
    const shown = shownJob(tab);
    if (!shown) return kind === "evaluate" ? parts.labels_hint : "";
    return [isOutdated(tab) ? staleHtml(words.staleJob) : "", shown.html];
  };
  afterDrawing.push(() => one(`#${layout.view}`)?.classList.toggle("jl-stale", isOutdated(tab)));
  return tab;
}

const shownJob = (tab) => (tab.error || tab.starting ? null : tab.shown);

function specOf(tab, source = tab.memory) {
  const names = [...tab.boxes, ...Object.keys(tab.fields)];
  return { kind: tab.kind, ...Object.fromEntries(names.map((name) => [name, source[name]])) };
}

function isOutdated(tab) {
  const spec = shownJob(tab)?.spec;
  return Boolean(spec) && !tab.opened && !same(specOf(tab), specOf(tab, spec));
}

// An opened table says what it asks, and the fields follow whenever that has changed.
function followOpened({ memory, fields }, spec) {
  const asked = Object.fromEntries(Object.keys(fields).map((name) => [name, spec[name]]));
  if (same(asked, memory.followed)) return;
  Object.assign(memory, asked, { followed: asked });
  memory.save();
}

const searchOf = ({ memory: { search } }, id) => (search.job === id ? search : {});

function drawBox(tab, name) {
  const box = one(`#${tab.kind}-${name} .jl-box`);
  if (!box) return;
  const place = tab.places[name];
  const files = tab.memory[name];
  box.dataset.name = name;
  fill(one("[data-part=note]", box), place.html());
  if (place.count) return; // the list is drawn once, when all have arrived
  fill(one("[data-part=list]", box), files.length ? tab.lists[name]([files, outages, tab.error?.message]).html : "");
}

takers.box = (files, element) => {
  const tab = tabOf(element);
  const { name } = element.closest(".jl-box").dataset;
  const count = files.length + tab.memory[name].length;
  const place = tab.places[name];
  tab.error = null;
  if (name !== "files" && files.length > 1) return place.refuse(new Error(say("onlyOne", { count: files.length })));
  if (count > given.limits.files) return place.refuse(new Error(say("tooMany", { count, limit: given.limits.files })));
  place.send(files, false, (upload) => {
    const held = tab.memory[name];
    if (name !== "files") setFiles(tab, name, [upload]);
    else if (!idsOf(held).includes(upload.id)) held.push(upload);
  });
};

// The server keeps those that a job has.
function setFiles(tab, name, files) {
  const before = idsOf(tab.memory[name]);
  const place = tab.places[name];
  tab.memory[name] = files;
  tab.memory.save();
  if (before.length) place.ready = place.ready.then(() => forget(before)).catch(() => {});
}

actions.removeFile = (button) => {
  const tab = tabOf(button);
  const { name } = button.closest(".jl-box").dataset;
  tab.error = null;
  tab.places[name].errors = [];
  setFiles(tab, name, tab.memory[name].filter(({ id }) => button.dataset.id && id !== button.dataset.id));
  draw();
};

async function act(tab, change) {
  tab.error = null;
  try {
    await change();
  } catch (error) {
    tab.error = error;
  }
  await refresh(tab);
  if (tab.error) reveal(`#${tab.kind}-status`);
}

function choose(tab, id) {
  tab.memory.chosen = id;
  tab.memory.save();
}

async function run(tab) {
  if (tab.starting) return;
  const started = (async () => {
    await Promise.all(Object.values(tab.places).map((place) => place.settled()));
    return (await call("jobs", specOf(tab))).id;
  })();
  tab.starting = started.catch(() => null);
  choose(tab, null);
  const acted = act(tab, () => started);
  draw();
  reveal(`#${tab.kind}-status`);
  await acted;
  tab.starting = null;
  draw();
}

// Reads the list of jobs, and now and then the results of the one on show.
async function refresh(tab) {
  const turn = (tab.refreshes += 1);
  clearTimeout(tab.timer);
  try {
    const listing = await call(`jobs?kind=${tab.kind}`);
    const job = listing.jobs.find(({ id }) => id === tab.memory.chosen) ?? listing.jobs[0];
    let { shown } = tab;
    const isDue = shown?.job.done !== job?.done && (!shown?.job.done || Date.now() > shown.at + 2000);
    if (!job) shown = null;
    else if (shown?.job.id !== job.id || shown.job.state !== job.state || isDue || shown.isOld || shown.job.started !== job.started) {
      const view = await call(`jobs/${job.id}?${new URLSearchParams(searchOf(tab, job.id))}`).catch((error) => ({ html: errorHtml(error) }));
      shown = { ...view, job, at: Date.now() };
      if (tab.opened && view.spec) followOpened(tab, view.spec);
    }
    if (turn !== tab.refreshes) return;
    Object.assign(tab, { listing, shown });
    const states = listing.jobs.map(({ state }) => state);
    if (states.includes("running")) tab.timer = setTimeout(refresh, 600, tab);
    else if (states.includes("paused")) tab.timer = setTimeout(refresh, 3000, tab); // which brings a new token
  } catch (error) {
    tab.error = error;
  }
  draw();
}

function onJob(change) {
  return (button) => act(tabOf(button), () => change(tabOf(button), button.closest("[data-id]").dataset.id));
}
actions.showJob = (button) => {
  const tab = tabOf(button);
  onJob(choose)(button).then(() => reveal(`#${tab.view}`));
};
actions.stopJob = onJob((tab, id) => call(`jobs/${id}/cancel`, {}));
actions.resumeJob = onJob((tab, id) => (choose(tab, null), call(`jobs/${id}/resume`, {})));
actions.deleteJob = onJob(async (tab, id) => confirm(words.deleteJob) && call(`jobs/${id}/delete`, await idsInUse()));
