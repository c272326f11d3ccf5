// Removing things from the server, but for those that some tab of this browser still shows.
import { call } from "./calls.js";
import { here } from "./given.js";
import { unlessDenied } from "./memory.js";
import { pause } from "./values.js";

const QUESTION = "What is in use?";
const REPLY_MILLISECONDS = 300;

// Firefox refuses a channel where it denies storage. Each tab then has its own key, and shares nothing.
const otherTabs = unlessDenied(() => new BroadcastChannel(`jevlens:${here}`));
/** @type {(() => string[])[]} */
const users = [];
const idsInThisTab = () => users.flatMap((ids) => ids());

otherTabs?.addEventListener("message", ({ data }) => data === QUESTION && otherTabs.postMessage(idsInThisTab()));

/** @param {() => string[]} ids of the uploads and results that a part of the page needs */
export const keepOnServer = (ids) => users.push(ids);

export async function idsInUse() {
  /** @type {string[]} */
  const ids = [];
  /** @param {MessageEvent} reply */
  const collect = ({ data }) => Array.isArray(data) && ids.push(...data);
  otherTabs?.addEventListener("message", collect);
  otherTabs?.postMessage(QUESTION);
  await pause(REPLY_MILLISECONDS);
  otherTabs?.removeEventListener("message", collect);
  return [...ids, ...idsInThisTab()];
}

/** @param {string[]} ids */
export async function forget(ids) {
  const inUse = new Set(await idsInUse());
  const unused = ids.filter((id) => !inUse.has(id));
  await call("forget", unused);
}
