// The state of the Batch, Timeline and Evaluate tabs. A job lives on the server, and its tab only watches it.
/** @import { Upload } from "./uploads.js" */
import { call } from "./calls.js";
import { around, reveal } from "./dom.js";
import { draw } from "./drawing.js";
import { given } from "./given.js";
import { remembered } from "./memory.js";
import { errorHtml } from "./notices.js";
import { Uploader } from "./uploads.js";
import { asError, same } from "./values.js";

/**
 * @typedef {{id: string, done: number, state: string, started: number}} Job
 * @typedef {{jobs: Job[], status: string, html: string, searching?: string}} Listing
 * @typedef {Record<string, unknown>} Spec
 * @typedef {{job: Job, at: number, html: string, tools?: string, spec?: Spec, isOld?: boolean}} View
 * @typedef {Record<string, string | number | boolean | undefined>} Search with the `job` that it is for
 * @typedef {{chosen: string | null, search: Search, labelling: string | null}} Choices
 */

const POLL_MILLISECONDS = 600;
const SLOW_POLL_MILLISECONDS = 3000; // for a paused job, to which a poll brings a new token, and after a failure
const VIEW_MILLISECONDS = 2000;

export class JobTab {
  /** @type {Listing} */
  listing = { jobs: [], status: "", html: "" };
  /** @type {Error | null} Of what the visitor last did. */
  error = null;
  /** @type {Error | null} Of the last poll. */
  trouble = null;
  /** @type {Promise<string | null> | null} The id of the job that Run is starting. */
  starting = null;
  /** @type {View | null} */
  #view = null;
  /** @type {Spec | null} The fields as they were when Run was pressed, until Cancel is. */
  #asked = null;
  #polls = 0;
  #timer = 0;

  /**
   * @param {string} kind
   * @param {string} results the name of their slot
   * @param {string[]} boxes for files
   * @param {Record<string, string | boolean>} fields with their first values
   */
  constructor(kind, results, boxes, fields) {
    this.kind = kind;
    this.results = results;
    this.fields = Object.keys(fields);
    // The table or folder that the server was opened on takes the place of the batch's uploads.
    this.opened = kind === "batch" ? given.opened : null;
    /** @type {Choices} */
    const choices = { chosen: null, search: {}, labelling: null };
    const empty = Object.fromEntries(boxes.map((name) => [name, []]));
    this.memory = remembered(this.opened ? `opened-${this.opened.name}` : kind, { ...fields, ...empty, ...choices });
    this.boxes = new Map(boxes.map((name) => [name, new Uploader(this.memory, `unsent-${name}`)]));
  }

  /** The job on show. */
  get shown() {
    return this.starting ? null : this.#view;
  }

  get isOutdated() {
    const spec = this.shown?.spec;
    return Boolean(spec) && !this.opened && !same(this.#specOf(this.memory), this.#specOf(spec ?? {}));
  }

  /** @param {string} box */
  files(box) {
    return /** @type {Upload[]} */ (this.memory[box]);
  }

  /** @param {Record<string, unknown>} values */
  remember(values) {
    Object.assign(this.memory, values);
    this.memory.save();
  }

  /** @param {string | undefined} job */
  searchIn(job) {
    return this.memory.search.job === job ? this.memory.search : {};
  }

  async run() {
    this.#asked = structuredClone(this.#specOf(this.memory)); // a second press, during the upload, replaces the first
    if (this.starting) return;
    const started = this.#start();
    this.starting = started.catch(() => null);
    const acted = this.act(() => started.then(() => this.remember({ chosen: null })));
    draw();
    reveal(`#${this.kind}-status`);
    await acted;
    this.starting = null;
    draw();
  }

  /** It is for the job on show, as is the line of progress below it. A Run that comes after it wins. */
  cancel() {
    const { starting, shown } = this;
    this.#asked = null;
    return this.act(async () => {
      const id = starting ? await starting : shown?.job.id;
      if (id && !this.#asked) await call(`jobs/${id}/cancel`, {});
    });
  }

  /** @param {() => unknown} change */
  async act(change) {
    this.error = null;
    try {
      await change();
    } catch (error) {
      this.error = asError(error);
    }
    await this.poll();
    if (this.error) reveal(`#${this.kind}-status`);
  }

  /** Reads the results on show again, though their job has not changed. */
  reload() {
    if (this.#view) this.#view.isOld = true;
    return this.poll();
  }

  /** Reads the list of jobs, and now and then the results of the one on show. It goes on while any is unfinished. */
  async poll() {
    this.#polls += 1;
    const turn = this.#polls;
    clearTimeout(this.#timer);
    const reply = await this.#read().catch(asError);
    if (turn !== this.#polls) return;
    this.trouble = reply instanceof Error ? reply : null;
    if (!(reply instanceof Error)) [this.listing, this.#view] = reply;
    if (this.opened && this.#view?.spec) this.#followOpened(this.#view.spec);
    const states = this.listing.jobs.map(({ state }) => state);
    if (states.includes("running") && !this.trouble) this.#pollIn(POLL_MILLISECONDS);
    else if (states.includes("paused") || this.trouble || this.#view?.isOld) this.#pollIn(SLOW_POLL_MILLISECONDS);
    draw();
  }

  /** @param {number} milliseconds */
  #pollIn(milliseconds) {
    this.#timer = window.setTimeout(() => this.poll(), milliseconds);
  }

  /** @returns {Promise<[Listing, View | null]>} */
  async #read() {
    const { chosen } = this.memory;
    /** @type {Listing} */
    const listing = await call(`jobs?kind=${this.kind}${chosen ? `&shown=${chosen}` : ""}`);
    const job = listing.jobs.find(({ id }) => id === chosen) ?? listing.jobs[0];
    if (!job || this.#isCurrent(job)) return [listing, job ? this.#view : null];
    const search = Object.entries(this.searchIn(job.id)).filter(([, value]) => value !== undefined);
    const query = new URLSearchParams(search.map(([name, value]) => [name, String(value)]));
    const failed = (/** @type {Error & {status?: number}} */ error) => ({
      html: errorHtml(error),
      isOld: (error.status ?? 0) >= 500,
    });
    return [listing, { ...(await call(`jobs/${job.id}?${query}`).catch(failed)), job, at: Date.now() }];
  }

  /** @param {Job} job */
  #isCurrent(job) {
    const view = this.#view;
    if (!view || view.isOld || !same({ ...view.job, done: 0 }, { ...job, done: 0 })) return false;
    return view.job.done === job.done || (view.job.done > 0 && Date.now() < view.at + VIEW_MILLISECONDS);
  }

  /**
   * An opened table says what it asks, and the fields follow whenever that has changed.
   * @param {Spec} spec
   */
  #followOpened(spec) {
    const followed = Object.fromEntries(this.fields.map((name) => [name, spec[name]]));
    if (!same(followed, this.memory.followed)) this.remember({ ...followed, followed });
  }

  /** @returns {Promise<string | null>} */
  async #start() {
    await Promise.all([...this.boxes.values()].map((box) => box.settled()));
    if (!this.#asked) return null;
    const files = Object.fromEntries([...this.boxes.keys()].map((box) => [box, this.files(box)]));
    return (await call("jobs", { ...this.#asked, ...files })).id;
  }

  /** @param {Spec} source */
  #specOf(source) {
    const names = [...this.boxes.keys(), ...this.fields];
    return { kind: this.kind, ...Object.fromEntries(names.map((name) => [name, source[name]])) };
  }
}

const ASKED = { task: "", questions: "", region: "" };

export const batch = new JobTab("batch", "batch-table", ["files"], ASKED);
export const timeline = new JobTab("timeline", "timeline-chart", ["video"], {
  ...ASKED,
  every: "1",
  start: "",
  end: "",
});
const evaluate = new JobTab("evaluate", "evaluate-report", ["labels", "files"], {
  target: "95",
  fit: false,
  export: false,
  region: "",
});
export const tabs = [batch, timeline, evaluate];

/** @param {Element} element */
export const tabOf = (element) => tabs.find(({ kind }) => around(element, `#${kind}-tab`));
