// Sorting the batch table, choosing a moment on the timeline, and the camera's Live switch.
(() => {
  const one = (selector) => document.querySelector(selector);
  const byName = new Intl.Collator(undefined, { numeric: true });

  document.addEventListener("click", ({ target }) => {
    const head = target.closest(".jl-sortable th");
    if (!head) return;
    const sign = head.ariaSort === "ascending" ? -1 : 1;
    for (const other of head.parentElement.cells) other.ariaSort = null;
    head.ariaSort = sign > 0 ? "ascending" : "descending";
    const body = head.closest("table").tBodies[0];
    const key = (row) => row.cells[head.cellIndex]?.dataset.key;
    const order = (a, b) => sign * (head.cellIndex ? key(a) - key(b) : byName.compare(key(a), key(b)));
    const rows = [...body.rows];
    body.append(...rows.filter(key).sort(order), ...rows.filter((row) => !key(row))); // errors stay last
  });

  jevlens.watchChart = (element, trigger) => {
    element.tabIndex = 0;
    element.addEventListener("click", ({ target, clientX }) => {
      const chart = target.closest("svg");
      const box = chart?.getBoundingClientRect();
      const second = chart ? (chart.dataset.seconds * (clientX - box.left)) / box.width : target.dataset.second;
      if (second !== undefined) trigger("click", { second: Number(second), step: 0 });
    });
    element.addEventListener("keydown", ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      const shown = one("#timeline-frame [data-at]");
      if (step && shown) trigger("click", { second: Number(shown.dataset.at), step });
    });
  };

  // A frame is taken only when the last one has been answered, so there is never a backlog.
  jevlens.watchLive = (element, trigger) => {
    let waiting = false;
    const isOn = () => element.querySelector("input").checked;
    jevlens.liveAnswered = () => {
      waiting = false;
      // An error may be drawn just after this call.
      setTimeout(() => {
        if (one("#answers .jl-error")) element.querySelector("input").checked = false;
        next();
      }, 100);
    };
    function next() {
      const video = one("#camera video");
      if (!element.checkVisibility()) element.querySelector("input").checked = false;
      if (waiting || !isOn()) return;
      if (!video?.currentTime || document.hidden) return setTimeout(next, 300);
      const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
      canvas.getContext("2d").drawImage(video, 0, 0);
      waiting = true;
      trigger("click", { frame: canvas.toDataURL("image/jpeg", 0.9) });
    }
    element.addEventListener("change", next);
  };
})();
