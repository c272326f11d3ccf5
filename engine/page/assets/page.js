// What Gradio lacks: drop and paste anywhere, Ctrl+Enter, and pointing at a bad line.
window.jevlens = (() => {
  const one = (selector) => document.querySelector(selector);
  const fileInput = (id) => one(`#${id}`).previousElementSibling;
  const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
  const asking = () => one("#ask-tab")?.checkVisibility();
  const chinese = navigator.language.startsWith("zh");
  let askWhenUploaded = false;
  document.documentElement.classList.toggle("jl-chinese", chinese);

  function upload(files) {
    const input = fileInput(files.length === 1 && /\.json$/i.test(files[0].name) ? "open" : "choose");
    input.files = files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }

  function uploaded() {
    one("#tray").classList.remove("jl-busy");
    if (askWhenUploaded) one("#ask").click();
    askWhenUploaded = false;
  }

  function selectLine(number) {
    const box = one("#questions textarea");
    const lines = box.value.split("\n");
    const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
    box.focus();
    box.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
    box.scrollTop = (box.scrollHeight * (number - 1)) / lines.length;
  }

  document.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    // A spreadsheet copies its cells as text and as a picture. In a text box, the text is what is meant.
    const typing = event.target.matches?.("textarea, input") && types.includes("text/plain");
    if (!files.length || typing || !asking()) return;
    event.preventDefault();
    upload(files);
  });

  document.addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    if (asking()) upload(event.dataTransfer.files);
  });

  document.addEventListener("change", (event) => {
    const files = event.target.closest("#tray-buttons") ? [...event.target.files] : [];
    if (!files.length) return;
    one("#too-large")?.remove();
    const large = files.find((file) => file.size > gradio_config.max_file_size);
    if (!large) return one("#tray").classList.add("jl-busy");
    // Gradio would drop the file without a word.
    event.stopPropagation();
    event.target.value = "";
    const limit = `${gradio_config.max_file_size / 2 ** 20} MB`;
    const textContent = `"${large.name}" ${chinese ? `超过了 ${limit} 的上限。` : `is larger than the limit of ${limit}.`}`;
    one("#tray").before(
      Object.assign(document.createElement("p"), { id: "too-large", className: "jl-error", role: "alert", textContent }),
    );
  }, true);

  document.addEventListener("click", (event) => {
    if (event.target.closest(".jl-drop")) fileInput("choose").click();
    if (!event.target.closest("#ask") || !one("#tray.jl-busy")) return;
    // Asking now would be about the previous picture. A second press goes through, in case the upload has failed.
    askWhenUploaded = !askWhenUploaded;
    if (askWhenUploaded) event.stopPropagation();
    else one("#tray").classList.remove("jl-busy");
  }, true);

  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    if (!event.ctrlKey && !event.metaKey && !event.target.closest("#task")) return;
    event.preventDefault();
    event.stopPropagation();
    [...document.querySelectorAll("#ask, .jl-run .primary")].find((button) => button.checkVisibility())?.click();
  }, true);

  let seen = null;
  let pictures = "";
  new MutationObserver(() => {
    const held = [...document.querySelectorAll("#tray a")].join();
    if (held !== pictures) one("#answers")?.classList.add("jl-stale"); // they are about other pictures now
    pictures = held;
    const outcome = one("#answers .jl-error, #answers .jl-result");
    const mark = outcome && (outcome.id || outcome.textContent);
    if (mark === seen) return;
    seen = mark;
    one("#answers")?.classList.remove("jl-stale");
    if (outcome?.dataset.line) selectLine(Number(outcome.dataset.line));
    // On a phone the answers are below the fold.
    else if (outcome?.closest(".jl-live")) return;
    else if (outcome?.getBoundingClientRect().top > innerHeight * 0.8) outcome.scrollIntoView({ behavior: "smooth" });
  }).observe(document.documentElement, { childList: true, subtree: true, attributeFilter: ["id", "href"], characterData: true });

  function watchTray(element, trigger) {
    element.addEventListener("click", ({ target }) => {
      const button = target.closest("[data-remove]");
      if (button) trigger("click", { remove: Number(button.dataset.remove) });
    });
  }

  return { uploaded, watchTray };
})();
