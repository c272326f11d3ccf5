// Links and downloads. The key that deletes a link stays in its maker's browser.
/** @import { Reply } from "./work.js" */
import { call, Refusal } from "./calls.js";
import { action } from "./controls.js";
import { copy } from "./copying.js";
import { isShown, one, reveal } from "./dom.js";
import { saveFile } from "./downloads.js";
import { draw, follower, slot } from "./drawing.js";
import { here, openedLink, parts, trimmed, words } from "./given.js";
import { lasting, newKey } from "./memory.js";
import { busyHtml, errorHtml, noticeHtml } from "./notices.js";
import { asError } from "./values.js";
import { asking, reloadTray, shownReply, work } from "./work.js";

/** @typedef {{id?: string, key?: string, html?: string}} Link which is empty if there is none */

const KEY_OF = "jevlens-key-"; // and the link's id
const KEY_FOR = "jevlens-key-for-"; // and the result's

/** @type {{html: string, on: Reply | null, number: number}} */
let note = { html: "", on: null, number: 0 };
let wasKeyWrong = false;

/** @param {string} html */
function tell(html) {
  note = { html, on: asking.reply, number: note.number + 1 };
  draw();
  reveal("#notice");
}

/** @param {Link} link */
function keepKey(link) {
  if (link.key) lasting.set(KEY_OF + link.id, link.key);
  return link;
}

function ownLinks() {
  const names = lasting.keys().filter((name) => name.startsWith(KEY_OF) && !name.startsWith(KEY_FOR));
  return names.map((name) => name.slice(KEY_OF.length)).sort();
}

/**
 * Only the server can tell the right key from one that was cut short, which must not replace it.
 * The key then leaves the address bar, so that copying the address does not pass it on.
 */
export async function takeKeyFromAddress() {
  const { hash } = location;
  if (!hash.startsWith("#key=") || openedLink === null) return;
  const key = trimmed(hash.slice("#key=".length));
  const checked = await call("links/check-key", { link: openedLink, key }).catch(() => null);
  if (checked?.isRight) keepKey({ id: openedLink, key });
  wasKeyWrong = checked?.isRight === false;
  if (location.hash === hash) history.replaceState(null, "", location.pathname + location.search);
  draw();
}

/**
 * The key names the link, so a result keeps its key until that link is deleted. Another press may have renewed it.
 * @param {string} result
 * @param {string} [deadKey]
 */
function keyFor(result, deadKey) {
  const kept = lasting.get(KEY_FOR + result);
  const key = kept && kept !== deadKey ? kept : newKey();
  lasting.set(KEY_FOR + result, key);
  return key;
}

/**
 * The server remembers deleted links too, but not those that version 1 of its store deleted.
 * @param {string} key
 */
async function wasDeleted(key) {
  const wasShared = ownLinks().some((id) => lasting.get(KEY_OF + id) === key);
  return wasShared && !(await call("links/find", { key, address: here })).id;
}

/**
 * @param {string} result
 * @returns {Promise<Link>}
 */
async function linkTo(result) {
  const { looking } = work;
  const add = (/** @type {string} */ key) => call("links/add", { result, key, address: here, looking });
  const key = keyFor(result);
  try {
    if (!(await wasDeleted(key))) return await add(key);
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 410)) throw error;
  }
  return add(keyFor(result, key));
}

/** @type {Set<string>} The results whose links are being made. */
const underWay = new Set();

action("share", async () => {
  const id = asking.reply?.id;
  if (!id || underWay.has(id)) return;
  underWay.add(id);
  tell("");
  const html = await linkTo(id).then((link) => keepKey(link).html ?? "", errorHtml);
  underWay.delete(id);
  if (asking.reply?.id === id) tell(html);
  else draw();
});

action("copyPrivateLink", async (button) => {
  const link = button.dataset.id || openedLink;
  const address = `${here}?link=${link}#key=${lasting.get(KEY_OF + link)}`;
  if (!(await copy(address, button))) prompt(button.textContent ?? "", address);
});

action("showEmbedding", (button) => {
  one("#embedding")?.removeAttribute("hidden");
  copy(one("#embedding pre")?.textContent ?? "", button);
});

action("deleteLink", async ({ dataset }) => {
  const link = dataset.id || openedLink;
  const key = lasting.get(KEY_OF + link);
  if (!confirm(words.deleteLink)) return;
  try {
    const { html } = await call("links/delete", { link, key });
    for (const name of lasting.keys()) {
      if (name.startsWith(KEY_OF) && lasting.get(name) === key) lasting.remove(name);
    }
    reloadTray();
    tell(html);
  } catch (error) {
    tell(errorHtml(asError(error)));
  }
});

action("save", async ({ dataset: { kind } }) => {
  const saved = saveFile(`page/results/${asking.reply?.id}/${kind}`, `jevlens-result.${kind}`);
  tell(await saved.then(() => "", errorHtml));
});

/** @param {{key: string | null, notes: number}} wanted it is looked for again after each note */
const findLink = async ({ key }) => (key ? keepKey(await call("links/find", { key, address: here })) : {});
const currentLink = follower(findLink);

/** A link whose reply was lost, as by a reload, is known only by the key that was sent. */
function keysWithoutLink() {
  const known = new Set(ownLinks().map((id) => lasting.get(KEY_OF + id)));
  const sent = lasting.keys().flatMap((name) => (name.startsWith(KEY_FOR) ? [lasting.get(name)] : []));
  return sent.filter((key) => !known.has(key)).sort();
}

/** @param {{ids: string[], keys: (string | null)[]}} wanted */
async function listLinks({ keys }) {
  await Promise.all(keys.map((key) => findLink({ key, notes: 0 })));
  return call("links/list", ownLinks());
}

const myLinks = follower(listLinks);

slot("sharing", () => parts.sharing);
slot("links", () => (isShown(one("#links")) ? myLinks({ ids: ownLinks(), keys: keysWithoutLink() }).html : ""));
slot("notice", () => {
  const reply = shownReply();
  const link = currentLink({ key: reply?.id ? lasting.get(KEY_FOR + reply.id) : null, notes: note.number });
  if (underWay.has(reply?.id ?? "")) return busyHtml(words.sharing);
  if (note.html && note.on === asking.reply && !asking.error) return note.html;
  if (link.isCurrent && link.html) return link.html;
  if (!reply?.savedBy) return "";
  const canDelete = reply.id === `link-${openedLink}` && lasting.get(KEY_OF + openedLink);
  const warning = wasKeyWrong && !canDelete ? noticeHtml("jl-warning", words.wrongKey) : "";
  return `<div class="jl-notice jl-line">${reply.savedBy}${canDelete ? parts.private_link + parts.delete_link : ""}</div>${warning}`;
});

addEventListener("hashchange", takeKeyFromAddress);
addEventListener("storage", ({ key }) => key?.startsWith(KEY_OF) && draw()); // another tab has made or deleted one
