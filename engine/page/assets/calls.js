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

// A proxy may cut the connection of a body that it finds too large. That looks like an outage, but the server answers.
const LARGE_BODY = 2 ** 20; // nginx's own limit
const MOST_CUTS = 3;
const serverAnswers = (signal) => fetch(`${here}health`, { cache: "no-store", signal }).then((response) => response.ok, () => false);

async function send(path, content, signal, read) {
  const isFile = content instanceof Blob;
  const body = isFile ? content : JSON.stringify(content);
  const name = isFile && content.name ? `"${content.name}"` : words.request;
  const method = content === undefined ? "GET" : "POST";
  const headers = { "jevlens-browser": browserKey, "content-type": isFile ? "application/octet-stream" : "application/json" };
  for (let cuts = 0; ; ) {
    await login;
    let response, reply;
    try {
      Object.assign(headers, spendsQuota(path, method) ? await quotaHeaders() : {});
      response = await fetch(here + path, { method, headers, signal, body });
      reply = response.ok ? await read(response) : await response.json().catch(() => null);
    } catch {
      response = null;
    }
    signal?.throwIfAborted();
    if (!response && isFile) {
      await body.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Error(say("unreadable", { name }))));
    }
    const isUnanswered = !response || (!reply && [502, 503, 504].includes(response.status));
    const mayBeCut = isFile ? !response || response.status === 502 : !response && body?.length > LARGE_BODY;
    cuts = mayBeCut && (await serverAnswers(signal)) ? cuts + 1 : 0;
    showAway(isUnanswered && !cuts);
    if (response?.ok) return reply;
    if (cuts === MOST_CUTS) throw new Error(say("proxyCut", { name }));
    // A proxy may add Retry-After to its 413, and the body would be as large next time.
    if (response?.status === 413 && typeof reply?.detail !== "string") throw new Error(say("proxyRefused", { name }));
    if (response?.status === 401) login ??= logInAgain();
    else if (isUnanswered || response.headers.has("retry-after")) await pause(1000);
    else {
      const message = typeof reply?.detail === "string" ? reply.detail : say("failed", response);
      throw Object.assign(new Error(message), { line: reply?.line, status: response.status });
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
