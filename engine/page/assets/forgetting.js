// Removing things from the server, but for those that some tab of this browser still shows.
const otherTabs = new BroadcastChannel(`jevlens:${here}`);
const idsInThisTab = () => [...filesInBoxes(), ...[work, ...work.aside].flatMap(idsNeededBy)];
const REPLY_MILLISECONDS = 300;

otherTabs.addEventListener("message", ({ data }) => data === "What is in use?" && otherTabs.postMessage(idsInThisTab()));

async function idsInUse() {
  const ids = [];
  const collect = ({ data }) => Array.isArray(data) && ids.push(...data);
  otherTabs.addEventListener("message", collect);
  otherTabs.postMessage("What is in use?");
  await pause(REPLY_MILLISECONDS);
  otherTabs.removeEventListener("message", collect);
  return [...ids, ...idsInThisTab()];
}

async function forget(ids) {
  const inUse = new Set(await idsInUse());
  await call("forget", ids.filter((id) => !inUse.has(id)));
}
