// How far the Ask that is under way has come.
/** @import { Inputs } from "./work.js" */
import { call } from "./calls.js";
import { draw } from "./drawing.js";
import { pause } from "./values.js";

const EVERY_MILLISECONDS = 1000;

/** @type {{signal?: AbortSignal, html: string}} */
let latest = { html: "" };

export const progressHtml = () => (latest.signal?.aborted ? "" : latest.html);

/**
 * @param {Inputs} asked
 * @param {AbortSignal} signal which ends it
 */
export async function followProgress(asked, signal) {
  for (await pause(EVERY_MILLISECONDS); !signal.aborted; await pause(EVERY_MILLISECONDS)) {
    const reply = await call("progress", asked, signal).catch(() => null);
    if (reply) latest = { signal, html: reply.html };
    draw();
  }
}
