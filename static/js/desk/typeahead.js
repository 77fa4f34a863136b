// Text typed after `r`, `c` or `e` while the pane is loading. It waits in a box of its own, then moves to its field.

import * as editing from "./editing.js";
import { byId, isResponse } from "./page.js";
import * as responding from "./responding.js";

const box = byId("typeahead");
let intent = null;

export const hasText = () => box.value !== "";

export function start(wanted) {
  intent = wanted;
  box.hidden = false;
  box.focus();
}

export function cancel() {
  intent = null;
  box.value = "";
  box.blur();
  box.hidden = true;
}

/** Focuses the field that `e`, or a key for the comment, leads to. False if the pane has none. */
export function goTo(wanted) {
  if (wanted !== "edit") return responding.write(wanted);
  editing.start();
  return isResponse(document.activeElement.form);
}

/** False if text was waiting and the pane that arrived has no field for it. */
export function deliver() {
  if (!intent) return true;
  const [wanted, text] = [intent, box.value];
  cancel();
  if (!goTo(wanted)) return false;
  if (!text.trim()) return true;
  const field = document.activeElement;
  if (typeof field.selectionStart !== "number") return false; // a date, a list or a box
  field.setRangeText(text, field.selectionStart, field.selectionEnd, "end");
  field.dispatchEvent(new Event("input", { bubbles: true }));
  return true;
}
