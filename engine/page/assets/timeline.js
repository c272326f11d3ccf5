// The frame of the moment that is chosen in a timeline's charts.
import { call } from "./calls.js";
import { around, on, one, reveal } from "./dom.js";
import { draw, follower, slot } from "./drawing.js";
import { timeline } from "./job-tabs.js";

/** @typedef {{job?: string, second: number, step: number}} Moment */

/** @type {Moment} */
let moment = { second: 0, step: 0 };
const frames = follower((/** @type {Moment} */ { job, second, step }) =>
  call(`jobs/${job}/frame?second=${second}&step=${step}`),
);

/**
 * @param {number} second
 * @param {number} step to the moment before or after that
 */
function choose(second, step) {
  moment = { job: timeline.shown?.job.id, second, step };
  draw();
}

slot("timeline-frame", () => {
  const job = timeline.shown?.job;
  if (!job?.done) return "";
  const { key, html } = frames(moment.job === job.id ? moment : { job: job.id, second: 0, step: 0 });
  return key?.job === job.id ? html : "";
});

on("click", "#timeline-chart :is(svg, [data-second])", (chosen, { clientX, target }) => {
  const chart = around(target, "svg");
  const { left, width } = (chart ?? chosen).getBoundingClientRect();
  const { start, seconds, second } = (chart ?? chosen).dataset;
  choose(chart ? Number(start) + (Number(seconds) * (clientX - left)) / width : Number(second), 0);
  reveal("#timeline-frame");
});

on("keydown", "#timeline-chart", (_, { key }) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const shown = one("#timeline-frame [data-at]");
  if (step && shown) choose(Number(shown.dataset.at), step);
});
