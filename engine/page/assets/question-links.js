// A link that holds a task and questions, and needs nothing on the server.
import { borrow } from "./aside.js";
import { action } from "./controls.js";
import { copy } from "./copying.js";
import { make } from "./dom.js";
import { draw, slot } from "./drawing.js";
import { here, openedLink, parameters, parts, words } from "./given.js";
import { noticeHtml } from "./notices.js";
import { same } from "./values.js";
import { BLANK, inputsOf, show, work } from "./work.js";

const LONGEST = 8000; // what proxies take, as a rule

/** The link that was asked for last. It is shown until the fields change. */
let offered = "";

function address() {
  const lines = work.questions.split("\n").filter((line) => line.trim());
  const fields = [...(work.task.trim() ? [["task", work.task]] : []), ...lines.map((line) => ["q", line])];
  // A chat may cut a full stop off the end, and a sentence may add one. Neither then changes a question.
  return `${here}?${new URLSearchParams([...fields, ["end", "1"]])}`;
}

action("copyQuestions", (button) => {
  offered = address();
  if (isUsable()) copy(offered, button);
  draw();
});

const isUsable = () => offered.length <= LONGEST && Boolean(work.task.trim() || work.questions.trim());

slot("question-link", () => {
  if (offered !== address()) return "";
  if (!isUsable()) return noticeHtml("jl-warning", offered.length > LONGEST ? words.longLink : words.emptyLink);
  const box = make("input", { readOnly: true, defaultValue: offered });
  box.setAttribute("aria-label", words.questionLink);
  const { pictures, task, questions } = BLANK;
  const hasMore = !same({ ...inputsOf(work), pictures, task, questions }, BLANK);
  const note = hasMore ? noticeHtml("jl-summary", words.onlyQuestions) : "";
  return `<div class="jl-line">${box.outerHTML}${parts.copy}</div>${note}`;
});

export const hasQuestionsInAddress = openedLink === null && (parameters.has("task") || parameters.has("q"));

/** They then leave the address, so that a reload keeps what is typed over them. */
export function takeQuestionsFromAddress() {
  borrow({ ...BLANK, task: parameters.get("task") ?? "", questions: parameters.getAll("q").join("\n") });
  show(null);
  const others = [...parameters].filter(([name]) => !["task", "q", "end"].includes(name));
  history.replaceState(null, "", others.length ? `?${new URLSearchParams(others)}` : here);
}
