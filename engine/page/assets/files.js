// Getting files from a chooser, a drop or the clipboard to the server.
const ASK_FIRST_BYTES = 2 ** 18; // more than this is not sent before the server has said that it has room
const takers = {}; // by data-takes: what to do with the files of an input

actions.pick = (button) => button.previousElementSibling.click();

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.takes || !target.files.length) return;
  const files = [...target.files];
  target.value = "";
  takers[target.dataset.takes](files, target);
});

// A dropped folder's files, with their paths. The entries can be taken only during the event.
async function droppedFiles({ items, files }) {
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return [...files];
  const found = [];
  async function visit(entry) {
    if (new RegExp(`^(${given.notTheirs})$`, "i").test(entry.name)) return;
    if (new RegExp(given.appleCopies, "i").test(entry.fullPath)) return;
    if (entry.isFile) {
      const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
      return found.push(Object.assign(file, { path: entry.fullPath.slice(1) }));
    }
    const reader = entry.createReader();
    const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    for (let some = await next(); some.length; some = await next()) await Promise.all(some.map(visit));
  }
  await Promise.all(entries.map(visit));
  return found.sort((a, b) => a.path.localeCompare(b.path, undefined, { numeric: true }));
}

// One place's uploads, in the order in which they were given. `memory[unsent]` outlives a reload that cuts them short.
function uploader(memory, unsent) {
  const place = { errors: [], done: 0, count: 0, ready: Promise.resolve() };
  if (memory[unsent]) place.errors = [new Error(say("interrupted", { count: memory[unsent] }))];
  memory[unsent] = 0;

  function note(done, count) {
    place.done += done;
    place.count += count;
    if (place.done === place.count) place.done = place.count = 0;
    memory[unsent] = place.count - place.done;
    memory.save();
    draw();
  }

  async function sendOne(file, forTray) {
    const name = (!forTray && file.path) || file.name;
    if (file.size > given.limits.bytes) {
      throw new Error(say("tooLarge", { name: `"${name}"`, limit: given.limits.bytes / 2 ** 20 }));
    }
    return call(`upload?${new URLSearchParams({ name, for_tray: forTray })}`, file);
  }

  // `arrived` is given each upload, and whether it is the first of these.
  place.send = (files, forTray, arrived) => {
    place.errors = [];
    note(0, files.length);
    place.ready = place.ready.then(async () => {
      let isFirst = true;
      try {
        const nbytes = files.reduce((sum, { size }) => sum + (size > given.limits.bytes ? 0 : size), 0);
        if (nbytes > ASK_FIRST_BYTES) await call(`room?nbytes=${nbytes}`);
      } catch (error) {
        place.errors.push(error);
        return note(files.length, 0);
      }
      for (const file of files) {
        try {
          await arrived(await sendOne(file, forTray), isFirst);
          isFirst = false;
        } catch (error) {
          place.errors.push(error);
        }
        note(1, 0);
      }
    });
    return place.ready;
  };
  place.refuse = (error) => {
    place.errors = [error];
    draw();
  };
  place.settled = async () => {
    while (place.count) await place.ready;
  };
  place.html = () => place.errors.slice(0, 5).map(errorHtml).join("") + (place.count ? busyHtml(say("uploading", place)) : "");
  return place;
}

const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
const isAsking = () => one("#ask-tab")?.checkVisibility();

function takeAnywhere(files, target) {
  const shown = all(".jl-box").filter((box) => box.checkVisibility());
  const box = target.closest?.(".jl-box") ?? shown.at(-1);
  if (box) takers.box(files, box);
  else if (isAsking()) takers[files.length === 1 && /\.json$/i.test(files[0].name) ? "open" : "replace"](files);
}

document.addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
document.addEventListener("drop", async (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  const files = await droppedFiles(event.dataTransfer);
  if (files.length) takeAnywhere(files, event.target);
});

document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // A spreadsheet copies its cells as text and as a picture. In a text box, the text is what is meant.
  const isTyping = event.target.matches?.("textarea, input") && types.includes("text/plain");
  if (!files.length || isTyping) return;
  event.preventDefault();
  takeAnywhere([...files], event.target);
});

// A plain link would not say which browser asks, wherever cookies are refused.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[download][href^='page/']");
  if (!link) return;
  event.preventDefault();
  one("#download-error")?.remove();
  try {
    await saveFile(link.getAttribute("href"), link.download);
  } catch (error) {
    link.parentElement.insertAdjacentHTML("afterend", `<div id="download-error">${errorHtml(error)}</div>`);
  }
});
