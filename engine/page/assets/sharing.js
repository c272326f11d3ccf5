// Links and downloads. The key that deletes a link stays in its maker's browser.
const KEY_OF = "jevlens-key-"; // and the link's id
const KEY_FOR = "jevlens-key-for-"; // and the result's
const sharing = { note: "", noteOn: null, changes: 0 };

function tell(note) {
  Object.assign(sharing, { note, noteOn: asking.reply, changes: sharing.changes + 1 });
  draw();
  reveal("#notice");
}

function keepKey(link) {
  if (link.key) lasting.set(KEY_OF + link.id, link.key);
  return link;
}

// The key leaves the address bar, so that copying the address does not pass it on.
function takeKeyFromAddress() {
  if (!location.hash.startsWith("#key=") || openedLink === null) return;
  keepKey({ id: openedLink, key: location.hash.slice(5) });
  history.replaceState(null, "", location.pathname + location.search);
  draw();
}
addEventListener("hashchange", takeKeyFromAddress);

actions.share = async () => {
  const { reply } = asking;
  const key = lasting.get(KEY_FOR + reply.id) ?? newKey();
  lasting.set(KEY_FOR + reply.id, key);
  const note = await call("links/add", { result: reply.id, key, address: here, looking: work.looking }).then((link) => keepKey(link).html, errorHtml);
  if (asking.reply === reply) tell(note);
};

actions.deleteLink = async ({ dataset }) => {
  const link = dataset.id || openedLink;
  const key = lasting.get(KEY_OF + link);
  if (!confirm(words.deleteLink)) return;
  try {
    const { html } = await call("links/delete", { link, key });
    // Sharing the result again must not bring the old address back.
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
  return `<div class="jl-notice jl-line">${reply.savedBy}${canDelete ? parts.delete_link : ""}</div>`;
};
slots.links = () => {
  if (!one("#links").checkVisibility()) return "";
  const names = lasting.keys().filter((name) => name.startsWith(KEY_OF) && !name.startsWith(KEY_FOR));
  return myLinks([names.map((name) => name.slice(KEY_OF.length)).sort()]).html;
};
