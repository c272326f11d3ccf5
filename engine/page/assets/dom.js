// Finding, making and listening to elements.

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement | null}
 */
export const one = (selector, within = document) => within.querySelector(selector);

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export const all = (selector, within = document) =>
  /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);

/**
 * @template {Element} T
 * @param {new () => T} kind
 * @param {string} selector
 * @param {ParentNode} within
 */
export function oneOf(kind, selector, within = document) {
  const found = within.querySelector(selector);
  return found instanceof kind ? found : null;
}

/**
 * The nearest that matches, from an element or an event's target outwards.
 * @param {EventTarget | null} start
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
export const around = (start, selector) => (start instanceof Element ? start.closest(selector) : null);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export const make = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);

/**
 * Not `checkVisibility`, which Safari lacks before 17.4.
 * @param {Element | null} element
 */
export const isShown = (element) => Boolean(element?.getClientRects().length);

/**
 * For events inside whatever matches, now or later.
 * @template {keyof DocumentEventMap} Type
 * @param {Type} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[Type]) => void} handle
 * @param {boolean} isFirst whether it comes before the element's own listeners, which also catches what does not bubble
 */
export function on(type, selector, handle, isFirst = false) {
  /** @param {DocumentEventMap[Type]} event */
  function listen(event) {
    const element = around(event.target, selector);
    if (element) handle(element, event);
  }
  document.addEventListener(type, listen, isFirst);
}

/**
 * @param {string} selector
 * @param {(control: HTMLInputElement) => void} handle which is given a `select` too, for its value
 */
export function onChange(selector, handle) {
  on("change", selector, (control) => handle(/** @type {HTMLInputElement} */ (control)));
}

/**
 * On a phone, what a press brings about is below the fold.
 * @param {string} selector
 */
export function reveal(selector) {
  const element = one(selector);
  const box = element?.getBoundingClientRect();
  if (!box?.height || (box.top >= 0 && box.top < innerHeight - Math.min(box.height, 200))) return;
  element?.scrollIntoView({ block: box.height > innerHeight / 3 ? "start" : "center" });
}

/**
 * Whether a key is being typed into something, or is part of a shortcut.
 * @param {KeyboardEvent} event
 */
export const isForAField = ({ target, ctrlKey, metaKey, altKey }) =>
  Boolean(around(target, "input, textarea, select, dialog")) || ctrlKey || metaKey || altKey;
