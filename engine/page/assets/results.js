// Looking through results: the order of the answers, the batch's table and the timeline's moments.
const byName = new Intl.Collator(undefined, { numeric: true });

function arrange(parent, children) {
  if (children.some((child, index) => child !== parent.children[index])) parent.append(...children);
}

actions.order = () => update({ leastCertainFirst: !work.leastCertainFirst });

afterDrawing.push(() => {
  const button = one("[data-do=order]");
  if (!button) return;
  const list = one("#answers .jl-answers");
  const key = work.leastCertainFirst ? "sureness" : "number";
  button.ariaPressed = String(key === "sureness");
  arrange(list, [...list.children].sort((a, b) => a.dataset[key] - b.dataset[key]));
});

actions.sort = (button) => {
  const { memory, shown } = tabs.batch;
  const head = button.closest("th");
  memory.sorting = { job: shown.job.id, column: head.cellIndex, sign: head.ariaSort === "ascending" ? -1 : 1 };
  memory.save();
  draw();
};

const sorted = new WeakMap();
afterDrawing.push(() => {
  const table = one("#batch-table table");
  const { sorting } = tabs.batch.memory;
  if (!table || sorting?.job !== tabs.batch.shown?.job.id || sorted.get(table) === sorting) return;
  sorted.set(table, sorting);
  const { column, sign } = sorting;
  for (const head of table.tHead.rows[0].cells) head.ariaSort = null;
  table.tHead.rows[0].cells[column].ariaSort = sign > 0 ? "ascending" : "descending";
  const key = (row) => row.cells[column]?.dataset.key;
  const order = (a, b) => sign * (column ? key(a) - key(b) : byName.compare(key(a), key(b)));
  const rows = [...table.tBodies[0].rows];
  arrange(table.tBodies[0], [...rows.filter(key).sort(order), ...rows.filter((row) => !key(row))]); // errors stay last
});

let moment = {};
const frames = follower(async ([id, second, step]) => ({ id, ...(await call(`jobs/${id}/frame?second=${second}&step=${step}`)) }));

slots["timeline-frame"] = () => {
  const job = shownJob(tabs.timeline)?.job;
  if (!job?.done) return "";
  const { id, html } = frames(moment.job === job.id ? [job.id, moment.second, moment.step] : [job.id, 0, 0]);
  return id === job.id || !id ? html : "";
};

function chooseMoment(second, step) {
  moment = { job: tabs.timeline.shown.job.id, second: Number(second), step };
  draw();
}

document.addEventListener("click", ({ target, clientX }) => {
  if (!target.closest("#timeline-chart")) return;
  const chart = target.closest("svg");
  const box = chart?.getBoundingClientRect();
  const second = chart ? Number(chart.dataset.start) + (chart.dataset.seconds * (clientX - box.left)) / box.width : target.dataset.second;
  if (second === undefined) return;
  chooseMoment(second, 0);
  reveal("#timeline-frame");
});

document.addEventListener("keydown", ({ key, target }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const shown = one("#timeline-frame [data-at]");
  if (step && shown && target.closest("#timeline-chart")) chooseMoment(shown.dataset.at, step);
});
