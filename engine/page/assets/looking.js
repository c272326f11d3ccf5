// A picture's region and page, what the model gets of it, and where the model looked.
const SMALLEST_DRAG = 6; // screen pixels; less is a click
const indexOf = (element) => Number(element.closest("figure").dataset.index);
const sizeOf = (area) => area.dataset.size.split("x").map(Number);
let dragged = null; // {area, index, from, region}

function changePicture(index, change) {
  tray.errors = [];
  if ("region" in change) one(`#tray [data-index="${index}"] [data-sets=region]`).ariaInvalid = null;
  edited();
  update({ pictures: work.pictures.map((picture, place) => (place === index ? { ...picture, ...change } : picture)) });
}

function pointIn(area, { clientX, clientY }) {
  const box = area.getBoundingClientRect();
  const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  return shares.map((share, axis) => Math.round(Math.min(1, Math.max(0, share)) * sizeOf(area)[axis]));
}

document.addEventListener("pointerdown", (event) => {
  const area = event.target.closest("#tray .jl-area");
  if (!area || event.button) return;
  area.setPointerCapture(event.pointerId);
  dragged = { area, index: indexOf(area), start: event, from: pointIn(area, event), region: null };
});

document.addEventListener("pointermove", (event) => {
  if (!dragged) return;
  const { area, start, from } = dragged;
  const to = pointIn(area, event);
  const isDrag = Math.min(Math.abs(event.clientX - start.clientX), Math.abs(event.clientY - start.clientY)) >= SMALLEST_DRAG;
  const size = to.map((end, axis) => Math.abs(end - from[axis]));
  dragged.region = isDrag && size.every(Boolean) ? [...to.map((end, axis) => Math.min(end, from[axis])), ...size] : null;
  draw();
});

for (const ending of ["pointerup", "pointercancel"]) {
  document.addEventListener(ending, () => {
    const { index, region } = dragged ?? {};
    dragged = null;
    if (region && ending === "pointerup") changePicture(index, { region });
  });
}

actions.wholePicture = (button) => changePicture(indexOf(button), { region: null });

document.addEventListener("change", ({ target }) => {
  const { sets } = target.dataset;
  if (sets === "tiles") update({ tiles: target.checked });
  if (sets === "budget") update({ budget: Number(target.value) || null });
  if (sets === "page") {
    const page = Math.min(Number(target.max), Math.max(1, Math.round(target.value) || 1));
    target.value = page;
    changePicture(indexOf(target), { page });
  }
  if (sets === "region") {
    const region = target.value.split(/[\s,;，]+/).filter(Boolean).map(Number);
    if (!region.length || (region.length === 4 && region.every(Number.isSafeInteger))) {
      return changePicture(indexOf(target), { region: region.length ? region : null });
    }
    target.ariaInvalid = "true";
    tray.refuse(new Error(words.badRegion));
  }
});

// It stays as it was typed, and nothing is asked until it is mended.
const mistypedRegion = () => one("#tray [aria-invalid]");

actions.look = ({ dataset: { name } }, { target }) => {
  if (target.closest("details") || String(getSelection())) return;
  update({ looking: work.looking === name ? null : name });
  if (work.looking) reveal("#tray");
};

const maps = follower(async ([id, name]) => (name ? call(`results/${encodeURIComponent(id)}/looked`, { name }) : {}));

// A map lies only on the pictures that it is about.
function shownMap() {
  const reply = shownReply();
  const name = reply?.id && same(reply.form.pictures, work.pictures) ? work.looking : null;
  const map = maps([reply?.id, name]);
  return name ? { name, ...(map.isCurrent ? map : { isComing: true }) } : {};
}

slots["map-note"] = () => {
  const { name, isComing, media, html } = shownMap();
  if (isComing) return busyHtml(words.asking);
  if (!name && work.looking && shownReply()?.id) return paragraph("jl-summary", "status", words.noMap);
  return name ? (media ? paragraph("jl-summary", "status", words.mapNote) : html) : "";
};

function drawRegion(figure, region) {
  const [width, height] = sizeOf(one(".jl-area", figure));
  const outline = Object.assign(one(".jl-region", figure), { hidden: !region });
  const shares = (region ?? []).map((number, place) => `${(100 * number) / (place % 2 ? height : width)}%`);
  ["left", "top", "width", "height"].forEach((side, place) => (outline.style[side] = shares[place]));
  one("[data-do=wholePicture]", figure).hidden = !region;
  const field = one("[data-sets=region]", figure);
  const isBeingTyped = field === document.activeElement || field.ariaInvalid;
  if (!isBeingTyped || dragged?.region) field.value = (region ?? []).join(", ");
}

afterDrawing.push(() => {
  const map = shownMap();
  for (const figure of all("#tray figure:has(.jl-area)")) {
    const index = indexOf(figure);
    drawRegion(figure, (dragged?.index === index && dragged.region) || work.pictures[index]?.region);
    fill(one("[data-part=map]", figure), map.media === index + 1 ? map.html : "");
  }
  for (const button of all("#answers .jl-look")) button.ariaPressed = String(button.closest("li").dataset.name === map.name);
});

const seen = follower((form) => call("seen", form));
slots.seen = () => (one("#seen").checkVisibility() ? seen({ pictures: work.pictures, tiles: work.tiles, budget: work.budget }).html : "");
