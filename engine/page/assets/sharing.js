// Links and downloads. The key that deletes a link stays in its maker's browser.
(() => {
  const keys = {};

  function keyOf(link, given) {
    keys[link] = given || keys[link];
    try {
      if (given) localStorage.setItem(`jevlens-key-${link}`, given);
      return keys[link] ?? localStorage.getItem(`jevlens-key-${link}`);
    } catch {
      return keys[link]; // a page inside another site's frame may have no storage
    }
  }

  // The key leaves the address bar, so that copying the address does not pass it on.
  function takeKeyFromAddress() {
    if (!location.hash.startsWith("#key=")) return false;
    keyOf(new URLSearchParams(location.search).get("link"), location.hash.slice(5));
    history.replaceState(null, "", location.pathname + location.search);
    return true;
  }

  function refresh() {
    const button = document.querySelector("[data-delete][hidden]");
    if (button && keyOf(button.dataset.delete, button.dataset.key)) button.hidden = false;
    for (const link of document.querySelectorAll("a[data-fetch]")) {
      link.removeAttribute("data-fetch");
      link.click();
    }
  }

  takeKeyFromAddress();
  addEventListener("hashchange", () => takeKeyFromAddress() && location.reload());
  new MutationObserver(refresh).observe(document.documentElement, {
    childList: true,
    subtree: true,
    attributeFilter: ["hidden", "data-fetch"],
  });

  jevlens.watchLinks = (element, trigger) =>
    element.addEventListener("click", ({ target }) => {
      const link = target.dataset.delete;
      if (link) trigger("click", { link, key: keyOf(link) });
      if (!target.matches("[data-copy], input")) return;
      const box = element.querySelector("input");
      box.select();
      // Only a secure page has the clipboard, and a page on the local network is not one.
      if (target !== box) navigator.clipboard ? navigator.clipboard.writeText(box.value) : document.execCommand("copy");
    });
})();
