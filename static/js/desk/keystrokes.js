// Names what a key press is, for the table in keys.js.

const SHORTCUTS = {
  a: { name: "approve" },
  r: { name: "reject" },
  R: { name: "changes" },
  c: { name: "comment" },
  e: { name: "edit" },
  t: { name: "take" },
  x: { name: "tick" },
  X: { name: "together" },
  j: { name: "step", direction: 1 },
  k: { name: "step", direction: -1 },
  "/": { name: "search" },
  "?": { name: "help" },
};
const PRINTABLE = new Set([...Object.values(SHORTCUTS).map(({ name }) => name), "choose", "space", "other"]);
const NAMED_KEY = /^[A-Z][A-Za-z0-9]+$/; // as opposed to the character that a key types
const TEXT_KEYS = ["Backspace", "Delete", "Dead", "Process", "Unidentified"];
const OTHER_ALPHABET = /^(?!\p{Script=Latin})[\p{L}\p{M}]+$/u;

export const isPrintable = (name) => PRINTABLE.has(name);
export const isField = (element) => element.matches("textarea, select, input:not([type=checkbox], [type=radio])");

/** Null for a key that the desk leaves alone, such as Tab, Shift or an arrow. */
export function moveOf(event) {
  const { key = "Unidentified", target } = event;
  if (event.isComposing) return { name: "text" };
  if (key === "Enter") return { name: (event.ctrlKey || event.metaKey) && !target.matches("a") ? "send" : "enter" };
  if (key === "Escape") return { name: "escape" };
  if (NAMED_KEY.test(key) && !TEXT_KEYS.includes(key)) return null;
  if (isField(target)) return { name: "text" };
  const isAltGr = event.getModifierState("AltGraph") || (event.ctrlKey && event.altKey);
  if (event.metaKey || (!isAltGr && (event.ctrlKey || event.altKey))) return { name: "chord" };
  if (key === " ") return { name: spaceDoesSomething(target) ? "space" : "other" };
  if (/^[1-9]$/.test(key)) return { name: "choose", number: Number(key) };
  return SHORTCUTS[latin(event)] ?? { name: "other" };
}

/** By its place on the keyboard if the layout has another alphabet, and by Shift alone if Caps Lock is on. */
function latin(event) {
  const { key, code, shiftKey } = event;
  const isByPlace = OTHER_ALPHABET.test(key) && /^Key[A-Z]$/.test(code);
  if (!isByPlace && !event.getModifierState("CapsLock")) return key;
  const letter = isByPlace ? code.at(-1) : key;
  return shiftKey ? letter.toUpperCase() : letter.toLowerCase();
}

const spaceDoesSomething = (target) => target.matches("input, button, summary") || target.scrollHeight > target.clientHeight;
