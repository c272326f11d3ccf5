// The login form, on its own page and in the dialog that opens when a login ends.
function loggedIn(form) {
  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      form.querySelector("[role=alert]")?.remove();
      const { away, unkept } = form.querySelector("button").dataset;
      const alert = Object.assign(document.createElement("p"), { role: "alert", textContent: away });
      try {
        const response = await fetch("login", { method: "POST", body: new URLSearchParams(new FormData(form)) });
        if (!response.ok) alert.textContent = (await response.json()).detail;
        // A browser that drops the cookie would otherwise be shown this form again and again, with no word of why.
        else if ((await fetch("config", { cache: "no-store" })).status !== 401) return resolve();
        else alert.replaceChildren(unkept, " ", Object.assign(document.createElement("a"), { href: "", target: "_blank", textContent: location.host }));
      } catch {}
      form.append(alert);
    });
  });
}
