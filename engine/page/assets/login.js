// The login form, on its own page and in the dialog that opens when a login ends.
import { make, one } from "./dom.js";

/**
 * @param {HTMLFormElement} form
 * @returns {Promise<(string | Node)[]>} why it failed, or nothing
 */
async function attempt(form) {
  const { away = "", unkept = "" } = one("button", form)?.dataset ?? {};
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  try {
    const response = await fetch("login", { method: "POST", body });
    if (!response.ok) return [(await response.json()).detail];
    // A browser that drops the cookie would otherwise be shown this form again and again, with no word of why.
    if ((await fetch("config", { cache: "no-store" })).status !== 401) return [];
    return [unkept, " ", make("a", { href: "", target: "_blank", textContent: location.host })];
  } catch {
    return [away];
  }
}

/**
 * @param {ParentNode} holder of the form
 * @returns {Promise<void>}
 */
export function loggedIn(holder) {
  const form = holder.querySelector("form");
  return new Promise((resolve) => {
    form?.addEventListener("submit", async (event) => {
      event.preventDefault();
      one("[role=alert]", form)?.remove();
      const failure = await attempt(form);
      if (!failure.length) return resolve();
      const alert = form.appendChild(make("p"));
      alert.setAttribute("role", "alert");
      alert.append(...failure);
    });
  });
}
