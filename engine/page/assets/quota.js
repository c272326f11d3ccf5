// On huggingface.co, the page around a Space says whose GPU time a call spends.
import { pause } from "./values.js";

const FLAG = "supports_zerogpu_headers"; // which Gradio sets too
/** @type {Record<string, string>} */
let newest = {};
let isParentPrompt = true;

addEventListener("message", ({ data }) => data === "supports-zerogpu-headers" && Reflect.set(window, FLAG, true));

/**
 * A job goes on with the newest token that it has seen, so even a look at a job brings one.
 * @param {string} path
 * @param {string} method
 */
const spendsQuota = (path, method) =>
  path.startsWith("page/jobs") || (method === "POST" && /^page\/(ask|live|results)/.test(path));

/**
 * A parent that was late is still asked, but not waited for until it has answered in time again.
 * @param {string} path
 * @param {string} method
 */
export async function quotaHeaders(path, method) {
  if (!spendsQuota(path, method) || !Reflect.get(window, FLAG) || parent === window) return {};
  const { port1, port2 } = new MessageChannel();
  const answered = new Promise((resolve) => {
    port1.onmessage = ({ data }) => {
      newest = data;
      port1.close();
      resolve(true);
    };
  });
  parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
  const settled = Promise.race([answered, pause(1000)]).then((isInTime) => {
    isParentPrompt = Boolean(isInTime);
  });
  if (isParentPrompt) await settled;
  return newest;
}
