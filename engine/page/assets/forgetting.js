// Removing things from the server, but for those that some tab of this browser holds.
// A tab that is asleep or on another page cannot be asked, so each keeps a record of what it holds where all can read it.
import { call } from "./calls.js";
import { afterDrawing } from "./drawing.js";
import { given, here, openedLink } from "./given.js";
import { lasting, newKey, thisTab } from "./memory.js";

const RECORDS = `jevlens-held:${new URL(here).pathname}:`; // and a tab's name
const LEFT_AS = `jevlens-left:${new URL(here).pathname}:${openedLink ?? ""}`;
const HOUR = 3_600_000;

// A tab that comes back takes its record again. A duplicated tab, whose original has not left, starts its own.
const ownRecord = thisTab.get(LEFT_AS) ?? RECORDS + newKey();
thisTab.remove(LEFT_AS);
addEventListener("pagehide", () => thisTab.set(LEFT_AS, ownRecord));
addEventListener("pageshow", () => thisTab.remove(LEFT_AS));

/** @type {(() => string[])[]} */
const users = [];
const idsInThisTab = () => users.flatMap((ids) => ids());

/** @param {() => string[]} ids of the uploads and results that a part of the page needs */
export const keepOnServer = (ids) => users.push(ids);

function keepRecord() {
  const ids = idsInThisTab();
  const record = JSON.stringify({ ids, hour: Math.ceil(Date.now() / HOUR) });
  if (!ids.length) lasting.remove(ownRecord);
  else if (lasting.get(ownRecord) !== record) lasting.set(ownRecord, record);
}

/** A closed tab looks like one that is away, so a record counts for as long as the server would keep its files. */
function idsInOtherTabs() {
  const others = lasting.keys().filter((key) => key.startsWith(RECORDS) && key !== ownRecord);
  return others.flatMap((key) => {
    /** @type {{ids: string[], hour: number}} */
    const { ids, hour } = JSON.parse(lasting.get(key) ?? '{"hour": 0}');
    if (Date.now() / HOUR < hour + 24 * given.keepDays) return ids;
    lasting.remove(key);
    return [];
  });
}

export const idsInUse = () => [...idsInThisTab(), ...idsInOtherTabs()];

/** @param {string[]} ids */
export async function forget(ids) {
  const [own, elsewhere] = [new Set(idsInThisTab()), new Set(idsInOtherTabs())];
  const unused = ids.filter((id) => !own.has(id));
  const held = unused.filter((id) => elsewhere.has(id));
  if (held.length) await call("release", held);
  await call(
    "forget",
    unused.filter((id) => !elsewhere.has(id)),
  );
}

afterDrawing(keepRecord);
