// Links and downloads. The key that deletes a link stays in its maker's browser.
const KEY_OF = "jevlens-key-"; // and the link's id
const KEY_FOR = "jevlens-key-for-"; // and the result's
const sharing = { note: "", noteOn: null, changes: 0, wasKeyWrong: false };

function tell(note) {
  Object.assign(sharing, { note, noteOn: asking.reply, changes: sharing.changes + 1 });
  draw();
  reveal("#notice");
}

function keepKey(link) {
  if (link.key) lasting.set(KEY_OF + link.id, link.key);
  return link;
}

// Only the server can tell the right key from one that was cut short, which must not replace it.
// The key then leaves the address bar, so that copying the address does not pass it on.
async function takeKeyFromAddress() {
  const { hash } = location;
  if (!hash.startsWith("#key=") || openedLink === null) return;
  const key = hash.slice("#key=".length);
  const checked = await call("links/check-key", { link: openedLink, key }).catch(() => null);
  if (checked?.isRight) keepKey({ id: openedLink, key });
  sharing.wasKeyWrong = checked?.isRight === false;
  if (location.hash === hash) history.replaceState(null, "", location.pathname + location.search);
  draw();
}
addEventListener("hashchange", takeKeyFromAddress);

// The key names the link, so a result keeps its key until that link is deleted. Another press may have renewed it.
function keyFor(result, deadKey) {
  const key = lasting.get(KEY_FOR + result);
  if (key && key !== deadKey) return key;
  lasting.set(KEY_FOR + result, newKey());
  return lasting.get(KEY_FOR + result);
}

// The server remembers deleted links too, but not those that version 1 of its store deleted.
async function wasDeleted(key) {
  const wasShared = lasting.keys().some((name) => name.startsWith(KEY_OF) && !name.startsWith(KEY_FOR) && lasting.get(name) === key);
  return wasShared && !(await call("links/find", { key, address: here })).id;
}

async function linkTo(result, looking) {
  const add = (key) => call("links/add", { result, key, address: here, looking });
  const key = keyFor(result);
  if (await wasDeleted(key)) return add(keyFor(result, key));
  return add(key).catch((error) => (error.status === 410 ? add(keyFor(result, key)) : Promise.reject(error)));
}

actions.share = async () => {
  const { reply } = asking;
  const note = await linkTo(reply.id, work.looking).then((link) => keepKey(link).html, errorHtml);
  if (asking.reply === reply) tell(note);
};

actions.deleteLink = async ({ dataset }) => {
  const link = dataset.id || openedLink;
  const key = lasting.get(KEY_OF + link);
  if (!confirm(words.deleteLink)) return;
  try {
    const { html } = await call("links/delete", { link, key });
    lasting.keys().filter((name) => name.startsWith(KEY_OF) && lasting.get(name) === key).forEach(lasting.remove);
    reloadTray();
    tell(html);
  } catch (error) {
    tell(errorHtml(error));
  }
};

actions.save = ({ dataset: { kind } }) =>
  saveFile(`page/results/${asking.reply.id}/${kind}`, `jevlens-result.${kind}`).then(() => "", errorHtml).then(tell);

takers.open = (files) =>
  tray.send(files, false, async (upload) => {
    const reply = await call("open", upload).finally(() => call("forget", [upload.id]));
    setLive(false);
    reloadTray();
    borrow(reply.form);
    show(reply);
    update({ looking: reply.looking });
  }).then(() => reveal("#tray-note"));

actions.copy = async (button) => {
  const source = one("input, pre", button.parentElement);
  if (source.select) source.select();
  else getSelection().selectAllChildren(source);
  // Only a secure page has the clipboard, and a page on the local network is not one.
  const written = navigator.clipboard?.writeText(source.value ?? source.textContent) ?? Promise.reject();
  if (!(await written.then(() => true, () => document.execCommand("copy")))) return;
  button.dataset.text ??= button.textContent;
  button.textContent = words.copied;
  setTimeout(() => (button.textContent = button.dataset.text), 2500);
};

const currentLink = follower(async ([key]) => (key ? keepKey(await call("links/find", { key, address: here })) : {}));
const myLinks = follower(([ids]) => call("links/list", ids));

slots.sharing = () => parts.sharing;
slots.notice = () => {
  const reply = shownReply();
  const link = currentLink([reply?.id && lasting.get(KEY_FOR + reply.id), sharing.changes]);
  if (sharing.note && sharing.noteOn === asking.reply && !asking.error) return sharing.note;
  if (link.isCurrent && link.html) return link.html;
  if (!reply?.savedBy) return "";
  const canDelete = reply.id === `link-${openedLink}` && lasting.get(KEY_OF + openedLink);
  const warning = sharing.wasKeyWrong && !canDelete ? paragraph("jl-warning", "status", words.wrongKey) : "";
  return `<div class="jl-notice jl-line">${reply.savedBy}${canDelete ? parts.delete_link : ""}</div>${warning}`;
};
slots.links = () => {
  if (!one("#links").checkVisibility()) return "";
  const names = lasting.keys().filter((name) => name.startsWith(KEY_OF) && !name.startsWith(KEY_FOR));
  return myLinks([names.map((name) => name.slice(KEY_OF.length)).sort()]).html;
};
