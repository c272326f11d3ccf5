// Getting files to the server.
import { call } from "./calls.js";
import { draw } from "./drawing.js";
import { given, say } from "./given.js";
import { busyHtml, errorHtml } from "./notices.js";
import { asError } from "./values.js";

/**
 * @typedef {{id: string, name: string, region?: number[] | null, page?: number | null}} Upload
 * @typedef {File & {path?: string}} GivenFile one from a dropped folder has its path
 * @typedef {(upload: Upload, isFirst: boolean) => unknown} Arrived
 */

const ASK_FIRST_BYTES = 2 ** 18; // more than this is not sent before the server has said that it has room

/** @param {Upload[]} uploads */
export const idsOf = (uploads) => uploads.map(({ id }) => id);

/** One place's uploads, in the order in which they were given. */
export class Uploader {
  /** @type {Error[]} */
  errors = [];
  count = 0;
  #done = 0;
  #queue = Promise.resolve();
  #memory;
  #unsent;

  /**
   * @param {import("./controls.js").Memory} memory
   * @param {string} unsent its key for how many are under way, which outlives a reload that cuts them short
   */
  constructor(memory, unsent) {
    this.#memory = memory;
    this.#unsent = unsent;
    if (memory[unsent]) this.errors = [new Error(say("interrupted", { count: Number(memory[unsent]) }))];
    memory[unsent] = 0;
  }

  /**
   * @param {GivenFile[]} files
   * @param {boolean} forTray whether each has to be a picture or a video
   * @param {Arrived} arrived
   */
  send(files, forTray, arrived) {
    this.errors = [];
    this.#advance(0, files.length);
    return this.inTurn(() => this.#sendAll(files, forTray, arrived));
  }

  /**
   * After the uploads so far, and before any later one.
   * @param {() => Promise<void>} step whose failure is of no concern
   */
  inTurn(step) {
    this.#queue = this.#queue.then(step).catch(() => undefined);
    return this.#queue;
  }

  /** @param {string} message */
  refuse(message) {
    this.errors = [new Error(message)];
    draw();
  }

  async settled() {
    while (this.count) await this.#queue;
  }

  html() {
    const progress = this.count ? busyHtml(say("uploading", { done: this.#done, count: this.count })) : "";
    return this.errors.slice(0, 5).map(errorHtml).join("") + progress;
  }

  /**
   * @param {GivenFile[]} files
   * @param {boolean} forTray
   * @param {Arrived} arrived
   */
  async #sendAll(files, forTray, arrived) {
    try {
      const nbytes = files.reduce((sum, { size }) => sum + (size > given.limits.bytes ? 0 : size), 0);
      if (nbytes > ASK_FIRST_BYTES) await call(`room?nbytes=${nbytes}`);
    } catch (error) {
      this.errors.push(asError(error));
      return this.#advance(files.length, 0);
    }
    let isFirst = true;
    for (const file of files) {
      try {
        await arrived(await sendOne(file, forTray), isFirst);
        isFirst = false;
      } catch (error) {
        this.errors.push(asError(error));
      }
      this.#advance(1, 0);
    }
  }

  /**
   * @param {number} done
   * @param {number} added
   */
  #advance(done, added) {
    this.#done += done;
    this.count += added;
    if (this.#done === this.count) this.#done = this.count = 0;
    this.#memory[this.#unsent] = this.count - this.#done;
    this.#memory.save();
    draw();
  }
}

/**
 * @param {GivenFile} file
 * @param {boolean} forTray
 * @returns {Promise<Upload>}
 */
async function sendOne(file, forTray) {
  const name = (!forTray && file.path) || file.name;
  if (file.size > given.limits.bytes) {
    throw new Error(say("tooLarge", { name: `"${name}"`, limit: given.limits.bytes / 2 ** 20 }));
  }
  return await call(`upload?${new URLSearchParams({ name, for_tray: String(forTray) })}`, file);
}
