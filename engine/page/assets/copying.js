// The buttons that copy a link or a piece of code.
import { action } from "./controls.js";
import { make, one } from "./dom.js";
import { words } from "./given.js";

/**
 * Only a secure page has the clipboard, and a page on the local network is not one. There a selection is copied.
 * @param {string} text
 * @param {HTMLElement} button
 */
async function write(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const box = make("textarea", { value: text, readOnly: true });
    button.after(box);
    box.select();
    const isCopied = document.execCommand("copy");
    box.remove();
    button.focus({ preventScroll: true });
    return isCopied;
  }
}

/**
 * @param {string} text
 * @param {HTMLElement} button which then says so
 * @returns {Promise<boolean>} whether the browser allowed it
 */
export async function copy(text, button) {
  if (!(await write(text, button))) return false;
  button.dataset.text ??= button.textContent ?? "";
  button.textContent = words.copied;
  setTimeout(() => button.replaceChildren(button.dataset.text ?? ""), 2500);
  return true;
}

action("copy", async (button) => {
  const source = one("input, pre", button.parentElement ?? button);
  if (!source) return;
  await copy(source instanceof HTMLInputElement ? source.value : (source.textContent ?? ""), button);
  if (source instanceof HTMLInputElement) source.select();
  else getSelection()?.selectAllChildren(source);
});
