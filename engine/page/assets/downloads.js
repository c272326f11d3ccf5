// Files from the server. A plain address does not say which browser asks, wherever cookies are refused.
import { fetchFile } from "./calls.js";
import { make, on, one } from "./dom.js";
import { errorHtml } from "./notices.js";
import { asError } from "./values.js";

let lastAddress = "";

/**
 * @param {string} path
 * @param {string} download the name to save it under
 */
export async function saveFile(path, download) {
  const file = await fetchFile(path);
  URL.revokeObjectURL(lastAddress); // not at once, which some browsers take for a cancelled download
  lastAddress = URL.createObjectURL(file);
  make("a", { href: lastAddress, download }).click();
}

on("click", "a[download][href^='page/']", async (link, event) => {
  event.preventDefault();
  one("#download-error")?.remove();
  try {
    await saveFile(link.getAttribute("href") ?? "", link.getAttribute("download") ?? "");
  } catch (error) {
    link.parentElement?.after(make("div", { id: "download-error", innerHTML: errorHtml(asError(error)) }));
  }
});

/** @param {HTMLElement} image */
async function fetchWithKey(image) {
  try {
    const address = URL.createObjectURL(await fetchFile(image.getAttribute("src") ?? ""));
    image.addEventListener("load", () => URL.revokeObjectURL(address));
    image.setAttribute("src", address);
  } catch {
    image.hidden = true;
  }
}

on("error", "img[src^='page/jobs/']", fetchWithKey, true);
