// What is remembered is the truth. `draw` makes the page match it, and is called by whatever changes either.
import { all, around } from "./dom.js";
import { locale } from "./given.js";
import { errorHtml } from "./notices.js";
import { asError } from "./values.js";

const CONTROLS = "button, a, select, input:not([hidden]), [tabindex]";
const SCROLLERS = ".jl-table, .file-preview";

/** @type {Map<string, () => string | string[]>} */
const slots = new Map();
/** @type {(() => void)[]} */
const finishes = [];
/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();
let isUnderWay = false;

// Gradio draws the layout when it likes, and opens its tabs and folds by their styles.
const layoutChanges = new MutationObserver((changes) => {
  if (changes.some(({ target }) => !around(target, "[data-slot], #away, dialog"))) draw();
});

/**
 * @param {string} name the `data-slot` of an element
 * @param {() => string | string[]} html several pieces are each redrawn only when they change
 */
export const slot = (name, html) => slots.set(name, html);

/** @param {() => void} finish */
export const afterDrawing = (finish) => finishes.push(finish);

export const isDrawing = () => isUnderWay;

export function startDrawing() {
  layoutChanges.observe(document.body, { childList: true, subtree: true, attributeFilter: ["style", "class"] });
  draw();
}

export function draw() {
  if (isUnderWay) return;
  isUnderWay = true;
  try {
    for (const element of all("[data-slot]")) {
      const html = slots.get(element.dataset.slot ?? "")?.() ?? "";
      if (Array.isArray(html)) fillPieces(element, html);
      else fill(element, html);
    }
    for (const finish of finishes) finish();
  } finally {
    isUnderWay = false;
    layoutChanges.takeRecords(); // they are our own
  }
}

/**
 * Replacing a part would take the keyboard's place from it, so the like control gets it back.
 * @param {Element | null} element
 * @param {string} html
 */
export function fill(element, html) {
  if (!element || drawn.get(element) === html) return;
  const place = all(CONTROLS, element).findIndex((control) => control.isSameNode(document.activeElement));
  const scrolled = all(SCROLLERS, element).map((box) => ({ left: box.scrollLeft, top: box.scrollTop }));
  drawn.set(element, html);
  element.innerHTML = html;
  for (const [index, box] of all(SCROLLERS, element).entries()) box.scrollTo(scrolled[index]);
  if (place >= 0) focusNear(element, place);
  for (const time of element.querySelectorAll("time")) {
    const date = new Date(time.dateTime || 1000 * Number(time.dataset.seconds));
    time.textContent = date.toLocaleString(locale, { dateStyle: "medium", timeStyle: "medium" });
  }
}

/**
 * @param {Element} element
 * @param {number} place among its controls
 */
function focusNear(element, place) {
  const controls = all(CONTROLS, element);
  const panel = around(element, "[role=tabpanel], [data-slot]");
  if (panel) panel.tabIndex = -1;
  (controls[place] ?? controls.at(-1) ?? panel)?.focus({ preventScroll: true });
}

/**
 * @param {Element} element
 * @param {string[]} pieces
 */
function fillPieces(element, pieces) {
  fill(element, "<div></div>".repeat(pieces.length));
  for (const [index, html] of pieces.entries()) fill(element.children[index], html);
}

/**
 * Gives the last reply that `load` gave, with the key that it was for, and loads again when the key changes.
 * @template Key
 * @template {{html?: string}} Reply
 * @param {(key: Key) => Promise<Reply>} load
 * @returns {(key: Key) => {reply?: Reply, key?: Key, html: string, isCurrent: boolean}}
 */
export function follower(load) {
  let wanted = "";
  /** @type {{reply?: Reply, key?: Key, html: string}} */
  let latest = { html: "" };

  /** @param {Key} key */
  async function follow(key) {
    const loaded = await load(key).then(
      (reply) => ({ reply, html: reply.html ?? "" }),
      (error) => ({ html: errorHtml(asError(error)) }),
    );
    if (JSON.stringify(key) !== wanted) return;
    latest = { ...loaded, key };
    draw();
  }

  return (key) => {
    if (JSON.stringify(key) !== wanted) {
      wanted = JSON.stringify(key);
      follow(JSON.parse(wanted));
    }
    return { ...latest, isCurrent: JSON.stringify(latest.key) === wanted };
  };
}
