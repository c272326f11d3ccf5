// Calls to the server. Each may safely be sent twice, so it waits out a lost connection, a restart or a login.
import { action } from "./controls.js";
import { make, one } from "./dom.js";
import { draw } from "./drawing.js";
import { here, parts, say, words } from "./given.js";
import { loggedIn } from "./login.js";
import { browserKey } from "./memory.js";
import { quotaHeaders } from "./quota.js";
import { pause } from "./values.js";

const LARGE_BODY = 2 ** 20; // nginx's own limit
const MOST_CUTS = 3;

let outages = 0;
/** @type {Promise<void> | null} */
let login = null;

/** It counts those that are over, so that what was loaded before one is loaded again. */
export const pastOutages = () => outages;

/** The server has refused a call. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   * @param {number} [line] of the questions, if the fault is in one
   */
  constructor(message, status, line) {
    super(message);
    this.status = status;
    this.line = line;
  }
}

/** @param {boolean} isAway */
function showAway(isAway) {
  const banner = one("#away");
  if (isAway && !banner) {
    document.body.appendChild(make("p", { id: "away", textContent: words.away })).setAttribute("role", "status");
  } else if (banner && !isAway) {
    banner.remove();
    outages += 1;
    draw();
  }
}

async function logInAgain() {
  const dialog = make("dialog", { innerHTML: parts.login, ariaLabel: "JevLens" });
  dialog.addEventListener("close", () => dialog.isConnected && dialog.showModal());
  document.body.append(dialog);
  dialog.showModal();
  await loggedIn(dialog);
  dialog.remove();
  login = null;
  outages += 1;
  draw();
}

/** @param {AbortSignal} [signal] */
async function serverAnswers(signal) {
  const response = await fetch(`${here}health`, { cache: "no-store", signal }).catch(() => null);
  return Boolean(response?.ok);
}

/**
 * @param {string} path
 * @param {Blob | string | undefined} body
 * @param {AbortSignal | undefined} signal
 * @param {"json" | "blob"} kind of a good reply
 */
async function sendOnce(path, body, signal, kind) {
  const method = body === undefined ? "GET" : "POST";
  const type = body instanceof Blob ? "application/octet-stream" : "application/json";
  try {
    const headers = { "jevlens-browser": browserKey, "content-type": type, ...(await quotaHeaders(path, method)) };
    const response = await fetch(here + path, { method, headers, signal, body });
    return { response, reply: response.ok ? await response[kind]() : await response.json().catch(() => null) };
  } catch {
    return {};
  }
}

/**
 * A proxy may cut the connection of a body that it finds too large. That looks like an outage, but the server answers.
 * @param {Blob | string | undefined} body
 * @param {Response | undefined} response
 */
function mayBeCut(body, response) {
  if (body instanceof Blob) return !response || response.status === 502;
  return !response && (body?.length ?? 0) > LARGE_BODY;
}

/**
 * @param {string} path
 * @param {unknown} content
 * @param {AbortSignal | undefined} signal
 * @param {"json" | "blob"} kind
 */
async function send(path, content, signal, kind) {
  const body = content instanceof Blob ? content : JSON.stringify(content);
  const name = content instanceof File ? `"${content.name}"` : words.request;
  let cuts = 0;
  while (cuts < MOST_CUTS) {
    await login;
    const { response, reply } = await sendOnce(path, body, signal, kind);
    signal?.throwIfAborted();
    if (!response && body instanceof Blob) await checkReadable(body, name);
    const isUnanswered = !response || (!reply && [502, 503, 504].includes(response.status));
    cuts = mayBeCut(body, response) && (await serverAnswers(signal)) ? cuts + 1 : 0;
    showAway(isUnanswered && !cuts);
    if (response?.ok) return reply;
    const detail = typeof reply?.detail === "string" ? reply.detail : null;
    // A proxy may add Retry-After to its 413, and the body would be as large next time.
    if (response?.status === 413 && !detail) throw new Error(say("proxyRefused", { name }));
    if (response?.status === 401) login ??= logInAgain();
    else if (isUnanswered || response.headers.has("retry-after")) await pause(1000);
    else throw new Refusal(detail ?? say("failed", { status: response.status }), response.status, reply?.line);
  }
  throw new Error(say("proxyCut", { name }));
}

/**
 * @param {Blob} file
 * @param {string} name
 */
async function checkReadable(file, name) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(say("unreadable", { name }));
  }
}

/**
 * With a body it is a POST. Returns the reply's JSON.
 * @param {string} path under page/
 * @param {unknown} [body]
 * @param {AbortSignal} [signal]
 */
export const call = (path, body, signal) => send(`page/${path}`, body, signal, "json");

/**
 * @param {string} path
 * @returns {Promise<Blob>}
 */
export const fetchFile = (path) => send(path, undefined, undefined, "blob");

action("logOut", async () => {
  const response = await fetch("logout").catch(() => null);
  if (response) location.reload();
  else showAway(true);
});
