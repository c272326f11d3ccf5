// The Ask tab: asking, and whether the answers on show are about the present inputs.
const BLANK = { pictures: [], task: "", questions: "", state: "", debias: given.debias, tiles: true, budget: null };
const work = remembered(openedLink === null ? "ask" : `link-${openedLink}`, {
  ...BLANK,
  result: null, // its id
  looking: null, // the answer whose map lies on the picture
  asked: null, // the inputs of an Ask that has not been answered
  aside: [], // what examples and files replaced, the latest last
  borrowed: null, // the inputs as that example or file gave them
  stored: [], // the ids of all that the server keeps for this tab
});
const tray = uploader(work, "unsent");
const asking = { reply: null, error: null, running: null, isLive: false };

const inputsOf = (source) => structuredClone(Object.fromEntries(Object.keys(BLANK).map((name) => [name, source[name]])));
const presentInputs = () => ({ ...inputsOf(work), ...(asking.isLive && { pictures: [{ id: "camera", name: "" }] }) });

function changesSince({ form, otherModel }) {
  const now = presentInputs();
  const changed = Object.keys(BLANK).filter((name) => !same(form[name], now[name]));
  return [...changed, ...(otherModel ? ["model"] : [])];
}

const idsOf = (files) => files.map(({ id }) => id);
const idsNeededBy = ({ pictures, result }) => [...idsOf(pictures), result].filter(Boolean);

function update(values) {
  Object.assign(work, values);
  work.stored = [...new Set([...work.stored, ...idsNeededBy(work)])];
  work.save();
  draw();
}

function edited() {
  asking.error = null;
}

function show(reply, isRestored = false) {
  Object.assign(asking, { reply, error: null });
  update({ result: reply?.id ?? null, looking: isRestored ? work.looking : null });
}

// Whatever was under way is dropped, so that its answers cannot arrive after newer ones.
function begin() {
  asking.running?.abort();
  asking.running = new AbortController();
  asking.error = null;
  return asking.running.signal;
}

function stop() {
  asking.running?.abort();
  asking.running = null;
  update({ asked: null });
}

async function ask(inputs) {
  setLive(false);
  const signal = begin();
  draw();
  if (!inputs) reveal("#answers");
  try {
    const wasUploading = tray.count > 0;
    if (!wasUploading && !inputs) tray.errors = [];
    await tray.settled();
    signal.throwIfAborted();
    if (wasUploading && tray.errors.length) return stop(), reveal("#tray-note");
    update({ asked: inputs ?? inputsOf(work) });
    show(await call("ask", work.asked, signal));
  } catch (error) {
    if (signal.aborted) return;
    asking.error = error;
    reloadTray();
  }
  stop();
  if (asking.error?.line) pointAtLine(asking.error.line);
  else if (!inputs) reveal("#answers");
}

function pointAtLine(number) {
  const box = one("#questions textarea");
  const lines = box.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  box.focus({ preventScroll: true });
  box.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  box.scrollTop = (box.scrollHeight * (number - 1)) / lines.length;
  reveal("#answers");
}

async function loadResult(id) {
  const signal = begin();
  try {
    const reply = await call(`results/${encodeURIComponent(id)}`, undefined, signal);
    show(reply, id === work.result);
    return reply;
  } catch (error) {
    if (!signal.aborted) asking.error = error;
  } finally {
    if (!signal.aborted) asking.running = null;
    draw();
  }
}

async function restoreAskTab() {
  const unanswered = work.asked;
  if (openedLink !== null && !work.isOpened) {
    const reply = await loadResult(`link-${openedLink}`);
    if (reply) update({ ...reply.form, looking: reply.looking, isOpened: true });
  } else if (work.result) await loadResult(work.result);
  if (unanswered && same(unanswered, work.asked)) ask(unanswered);
}

// For an example or a saved result. One's own work is kept for Undo, however many of those follow.
function borrow(inputs) {
  const own = inputsOf(work);
  const isWorthKeeping = !same(own, BLANK) && !same(own, work.borrowed);
  stop();
  edited();
  if (isWorthKeeping) work.aside.push({ ...own, result: work.result });
  update({ ...inputs, borrowed: inputsOf(inputs) });
}

actions.undo = () => {
  const earlier = work.aside.pop();
  stop();
  show(null);
  update({ ...BLANK, ...earlier });
  if (earlier.result) loadResult(earlier.result);
};

actions.ask = () => {
  if (!mistypedRegion()) return ask();
  mistypedRegion().focus();
  tray.refuse(new Error(words.badRegion));
};

// A line that was asked as yes/no becomes a choice. An open question's stand-ins are left selected, to be typed over.
actions.mend = (button) => {
  const { line, mended, standIns } = button.dataset;
  const tab = tabOf(button);
  const memory = tab?.memory ?? work;
  const lines = memory.questions.split("\n");
  const number = lines.findIndex((typed) => typed.replaceAll("\xa0", " ").trim().endsWith(line));
  if (number < 0) return;
  lines[number] = mended;
  memory.questions = lines.join("\n");
  memory.save();
  draw();
  if (!standIns) return tab ? run(tab) : actions.ask();
  const end = lines.slice(0, number + 1).join("\n").length - 1;
  const box = one(`#${tab ? `${tab.kind}-` : ""}questions textarea`);
  box.focus();
  box.setSelectionRange(end - standIns.length, end);
};

actions.clear = async () => {
  setLive(false);
  stop();
  await tray.settled();
  // Clearing an example spares what it set aside. A second press takes that too.
  const aside = same(inputsOf(work), BLANK) ? [] : work.aside;
  const { stored } = work;
  tray.errors = [];
  show(null);
  update({ ...structuredClone(BLANK), aside, borrowed: null, stored: aside.flatMap(idsNeededBy) });
  // Until the server has heard, so that neither a reload nor a lost connection leaves them there.
  update({ unwanted: [...(work.unwanted ?? []), ...stored] });
  forgetUnwanted();
};

async function forgetUnwanted() {
  if (!work.unwanted?.length) return;
  tray.ready = tray.ready.then(async () => {
    const sent = work.unwanted;
    await forget(sent);
    update({ unwanted: work.unwanted.slice(sent.length) }); // another Clear may have added to them meanwhile
  }).catch(() => {});
}

actions["start-state"] = () =>
  call("state", inputsOf(work)).then(update, (error) => {
    asking.error = error;
    draw();
  });

function prepare(pastTask) {
  if (work.pictures.length && !asking.running) call(`prepare?past_task=${pastTask}`, inputsOf(work)).catch(() => {});
}
document.addEventListener("focusin", ({ target }) => target.closest("#questions") && prepare(true));
document.addEventListener("focusout", ({ target, relatedTarget }) => {
  if (target.closest("#task, #state") && !relatedTarget?.closest("#questions")) prepare(false);
});

const shownReply = () => (asking.error ? null : asking.reply);
const isStale = () => Boolean(shownReply()) && changesSince(asking.reply).length > 0;

slots.answers = () => {
  const reply = shownReply();
  const changes = isStale() ? changesSince(reply).map((name) => words[name]).join(words.comma) : "";
  return [
    work.aside.length ? parts.undo : "",
    asking.running && !asking.isLive ? busyHtml(words.asking) : errorHtml(asking.error),
    changes ? staleHtml(say("stale", { changes })) : "",
    reply?.html ?? (asking.running || asking.error ? "" : parts.waiting),
  ];
};
slots.prompt = () => shownReply()?.prompt ?? "";
slots.json = () => shownReply()?.json ?? "";
slots.hint = () => parts.hint;

const snippets = follower((form) => call("snippets", { form, address: here.slice(0, -1) }));
slots.snippets = () => (one("#snippets").checkVisibility() ? snippets(inputsOf(work)).html : "");

afterDrawing.push(() => {
  one("#answers")?.classList.toggle("jl-stale", isStale());
  one("#columns")?.classList.toggle("jl-has-result", Boolean(shownReply()?.id));
});
bindFields(work, "", ["task", "questions", "state", "debias"], edited);
