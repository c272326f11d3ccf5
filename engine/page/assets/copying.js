// The Copy button beside a link or a piece of code.
import { action } from "./controls.js";
import { one } from "./dom.js";
import { words } from "./given.js";

/**
 * Only a secure page has the clipboard, and a page on the local network is not one. There the selection is copied.
 * @param {string} text
 */
async function write(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return document.execCommand("copy");
  }
}

action("copy", async (button) => {
  const source = one("input, pre", button.parentElement ?? button);
  if (!source) return;
  if (source instanceof HTMLInputElement) source.select();
  else getSelection()?.selectAllChildren(source);
  if (!(await write(source instanceof HTMLInputElement ? source.value : (source.textContent ?? "")))) return;
  button.dataset.text ??= button.textContent ?? "";
  button.textContent = words.copied;
  setTimeout(() => button.replaceChildren(button.dataset.text ?? ""), 2500);
});
