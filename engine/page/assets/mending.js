// A line that was asked as yes or no becomes a choice. An open question's stand-ins are left selected, to be typed over.
import { askIfSound } from "./ask.js";
import { action } from "./controls.js";
import { oneOf } from "./dom.js";
import { draw } from "./drawing.js";
import { tabOf } from "./job-tabs.js";
import { work } from "./work.js";

action("mend", (button) => {
  const { line = "", mended = "", standIns } = button.dataset;
  const tab = tabOf(button);
  const memory = tab?.memory ?? work;
  const lines = String(memory.questions).split("\n");
  const number = lines.findIndex((typed) => typed.replaceAll("\xa0", " ").trim().endsWith(line));
  if (number < 0) return;
  memory.questions = lines.with(number, mended).join("\n");
  memory.save();
  draw();
  if (!standIns) return tab ? tab.run() : askIfSound();
  const end = [...lines.slice(0, number), mended].join("\n").length - 1;
  const box = oneOf(HTMLTextAreaElement, `#${tab ? `${tab.kind}-` : ""}questions textarea`);
  box?.focus();
  box?.setSelectionRange(end - standIns.length, end);
});
