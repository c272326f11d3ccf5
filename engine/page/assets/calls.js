// Calls to the server. Each may safely be sent twice, so it waits out a lost connection, a restart or a login.
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let outages = 0; // counts those that are over, so that what was loaded before one is loaded again
let login = null;

function showAway(isAway) {
  if (isAway === Boolean(one("#away"))) return;
  if (isAway) {
    document.body.append(Object.assign(document.createElement("p"), { id: "away", role: "status", textContent: words.away }));
  } else {
    one("#away").remove();
    outages += 1;
  }
}

async function logInAgain() {
  const dialog = Object.assign(document.createElement("dialog"), { innerHTML: parts.login, ariaLabel: "JevLens" });
  dialog.addEventListener("close", () => dialog.isConnected && dialog.showModal());
  document.body.append(dialog);
  dialog.showModal();
  await loggedIn(one("form", dialog));
  dialog.remove();
  login = null;
  outages += 1;
}

// On huggingface.co, the page around a Space says whose GPU time a call spends.
addEventListener("message", ({ data }) => (window.supports_zerogpu_headers ||= data === "supports-zerogpu-headers"));
const quota = { headers: {}, isParentPrompt: true };

// A parent that was late is still asked, but not waited for until it has answered in time again.
async function quotaHeaders() {
  if (!window.supports_zerogpu_headers || parent === window) return {};
  const { port1, port2 } = new MessageChannel();
  const answered = new Promise((resolve) => {
    port1.onmessage = ({ data }) => {
      quota.headers = data;
      port1.close();
      resolve(true);
    };
  });
  parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
  const settled = Promise.race([answered, pause(1000)]).then((isInTime) => (quota.isParentPrompt = Boolean(isInTime)));
  if (quota.isParentPrompt) await settled;
  return quota.headers;
}

// A job goes on with the newest token that it has seen, so even a look at a job brings one.
const spendsQuota = (path, method) => path.startsWith("page/jobs") || (method === "POST" && /^page\/(ask|live|results)/.test(path));

async function send(path, body, signal, read) {
  const isFile = body instanceof Blob;
  const method = body === undefined ? "GET" : "POST";
  const headers = { "jevlens-browser": browserKey, "content-type": isFile ? "application/octet-stream" : "application/json" };
  for (;;) {
    await login;
    let response, content;
    try {
      Object.assign(headers, spendsQuota(path, method) ? await quotaHeaders() : {});
      response = await fetch(here + path, { method, headers, signal, body: isFile ? body : JSON.stringify(body) });
      content = response.ok ? await read(response) : await response.json().catch(() => null);
    } catch {
      response = null;
    }
    signal?.throwIfAborted();
    if (!response && isFile) {
      await body.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Error(say("unreadable", { name: `"${body.name}"` }))));
    }
    const isAway = !response || (!content && [502, 503, 504].includes(response.status));
    showAway(isAway);
    if (response?.ok) return content;
    if (response?.status === 401) login ??= logInAgain();
    else if (isAway || response.headers.has("retry-after")) await pause(1000);
    else {
      const message = typeof content?.detail === "string" ? content.detail : say("failed", response);
      throw Object.assign(new Error(message), { line: content?.line });
    }
  }
}

const call = (path, body, signal) => send(`page/${path}`, body, signal, (response) => response.json());

async function saveFile(path, download) {
  const href = URL.createObjectURL(await send(path, undefined, undefined, (response) => response.blob()));
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

actions.logOut = () => fetch("logout").then(() => location.reload(), () => showAway(true));
