// Looking through results: the order of the answers, and the timeline's moments.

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
