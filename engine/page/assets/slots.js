// Gradio draws the layout when it likes. What is remembered is the truth, and `draw` makes the page match it.
const isChinese = navigator.language.startsWith("zh");
const { parts, boxes, words } = given[isChinese ? "zh" : "en"];
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
// Neither the order of an object's keys counts, nor a key that is null.
const canonical = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).filter(([, part]) => part != null).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
const same = (a, b) => JSON.stringify(a ?? null, canonical) === JSON.stringify(b ?? null, canonical);
const say = (word, values) => words[word].replace(/\{(\w+)\}/g, (_, name) => values[name]);

const slots = {}; // by name, functions that give HTML
const fields = []; // {selector, memory, name}
const actions = {}; // by data-do
const afterDrawing = [];
const drawn = new WeakMap();

function paragraph(className, role, textContent) {
  return Object.assign(document.createElement("p"), { className, role, textContent }).outerHTML;
}
const errorHtml = (error) => (error ? paragraph("jl-error", "alert", error.message) : "");
const busyHtml = (text) => paragraph("jl-busy", "status", text);
const staleHtml = (text) => paragraph("jl-warning jl-outdated", "status", text);

// Replacing a part would take the keyboard's place from it, so the like control gets it back.
function fill(element, html) {
  if (!element || drawn.get(element) === html) return;
  const controls = () => all("button, a, select, input:not([hidden]), [tabindex]", element);
  const place = controls().indexOf(document.activeElement);
  const scrolled = all(".jl-table, .file-preview", element).map((box) => [box.scrollLeft, box.scrollTop]);
  drawn.set(element, html);
  element.innerHTML = html;
  all(".jl-table, .file-preview", element).forEach((box, index) => scrolled[index] && box.scrollTo(...scrolled[index]));
  if (place >= 0) {
    const panel = Object.assign(element.closest("[role=tabpanel], [data-slot]"), { tabIndex: -1 });
    (controls()[place] ?? controls().at(-1) ?? panel).focus({ preventScroll: true });
  }
  for (const time of all("time", element)) {
    const date = new Date(time.dateTime || 1000 * time.dataset.seconds);
    time.textContent = date.toLocaleString(navigator.language, { dateStyle: "medium", timeStyle: "short" });
  }
}

// Several pieces in one slot, each redrawn only when it changes.
function fillPieces(element, pieces) {
  fill(element, "<div></div>".repeat(pieces.length));
  pieces.forEach((html, index) => fill(element.children[index], html));
}

let isDrawing = false;
function draw() {
  if (isDrawing) return;
  isDrawing = true;
  try {
    for (const element of all("[data-slot]")) {
      const html = slots[element.dataset.slot]?.() ?? "";
      if (Array.isArray(html)) fillPieces(element, html);
      else fill(element, html);
    }
    fields.forEach(drawField);
    afterDrawing.forEach((step) => step());
  } finally {
    isDrawing = false;
  }
}

const valueKey = (control) => (control.type === "checkbox" ? "checked" : "value");

// A field may read back other line ends than it was given, and is then left alone.
function drawField(field) {
  const control = one(`${field.selector} :is(textarea, input)`);
  const value = field.memory[field.name];
  if (!control) return;
  const key = valueKey(control);
  if (control[key] === value || same(field.written, [value, control[key]])) return;
  control[key] = value;
  field.written = [value, control[key]];
  control.dispatchEvent(new Event(control.type === "checkbox" ? "change" : "input", { bubbles: true }));
}

function bindFields(memory, prefix, names, edited) {
  for (const name of names) fields.push({ selector: `#${prefix}${name}`, memory, name, edited });
}

document.addEventListener("input", ({ target }) => {
  const field = fields.find(({ selector }) => target.closest(selector));
  if (isDrawing || !field) return;
  field.memory[field.name] = target[valueKey(target)];
  field.memory.save();
  field.edited();
  setTimeout(draw); // after Gradio has seen the event
}, true);

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do], button[id]");
  actions[button?.dataset.do ?? button?.id]?.(button, event);
});

// On a phone, what a press brings about is below the fold.
function reveal(selector) {
  const box = one(selector)?.getBoundingClientRect();
  if (!box?.height || (box.top >= 0 && box.top < innerHeight - Math.min(box.height, 200))) return;
  one(selector).scrollIntoView({ block: box.height > innerHeight / 3 ? "start" : "center" });
}

// Gives the last reply that `load` gave for `key`, and loads again when the key changes.
function follower(load) {
  let wanted;
  let latest = { html: "" };
  return (key) => {
    const asked = JSON.stringify(key);
    if (asked !== wanted) {
      wanted = asked;
      load(key).catch((error) => ({ html: errorHtml(error) })).then((reply) => {
        if (asked !== wanted) return;
        latest = { ...reply, asked };
        draw();
      });
    }
    return { ...latest, isCurrent: latest.asked === asked };
  };
}
