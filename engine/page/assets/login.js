// The login form, on its own page and in the dialog that opens when a login ends.
function loggedIn(form) {
  return new Promise((resolve) => {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      form.querySelector("[role=alert]")?.remove();
      let textContent = form.querySelector("button").dataset.away;
      try {
        const response = await fetch("login", { method: "POST", body: new URLSearchParams(new FormData(form)) });
        if (response.ok) return resolve();
        textContent = (await response.json()).detail;
      } catch {}
      form.append(Object.assign(document.createElement("p"), { role: "alert", textContent }));
    });
  });
}
