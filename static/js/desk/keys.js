// The keyboard. No single key decides: `a` and `r` only move the focus, and a held key counts once.

import * as bulk from "./bulk.js";
import * as editing from "./editing.js";
import { byId, isResponse, on } from "./page.js";
import * as pane from "./pane.js";
import * as queue from "./queue.js";
import * as responding from "./responding.js";
import { store } from "./store.js";

export const showHelp = () => byId("help").showModal();

const anywhere = {
  j: () => queue.step(1),
  k: () => queue.step(-1),
  x: bulk.toggleOpenRow,
  "/": () => byId("search").select(),
  "?": showHelp,
};

const onWhatIsOpen = {
  a: () => (bulk.isChoosing() ? bulk.open() : responding.button("approve")?.focus()),
  r: () => (bulk.isChoosing() ? bulk.open() : responding.write("reject")),
  R: () => responding.write("changes"),
  c: () => responding.write("comment"),
  e: editing.start,
  t: () => byId("take")?.click(),
};

function enter(event) {
  const { target } = event;
  if (event.repeat && !target.matches("textarea")) return event.preventDefault();
  // Ctrl+Enter can move the focus to Approve, so a second one must not press it.
  if (target === responding.button("approve") && (event.ctrlKey || event.metaKey)) return event.preventDefault();
  if (!isResponse(target.form) || target.matches("button") || event.repeat) return;
  const isComment = target.id === "comment";
  const isBareRejection = isComment && !target.value && responding.intended()?.value === "reject";
  if (!event.ctrlKey && !event.metaKey && !isBareRejection) return;
  event.preventDefault();
  if (!isComment) responding.button("approve")?.click();
  else if (responding.intended()) responding.intended().click();
  // A comment alone does not say yes or no, so it takes one more Enter.
  else if (responding.button("approve")) responding.button("approve").focus();
  else responding.button("comment")?.click();
}

function escape({ target }) {
  if (target.closest("details")) return;
  target.blur();
  pane.content().querySelector(".reading")?.focus({ preventScroll: true });
}

on("keydown", (event) => {
  if (event.isComposing || byId("help").open) return;
  if (event.key === "Enter") return enter(event);
  if (event.key === "Escape") return escape(event);
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  const isChord = event.metaKey || (event.ctrlKey !== event.altKey); // both together are AltGr
  if (isTyping || isChord || !byId("single-keys").checked) return;

  // With Caps Lock on, Shift still tells `r` from `R`.
  const key = event.key.length === 1 && !event.shiftKey ? event.key.toLowerCase() : event.key;
  const command = anywhere[key] ?? onWhatIsOpen[key] ?? (/^[1-9]$/.test(key) ? () => editing.choose(key) : null);
  if (!command) return;
  event.preventDefault();
  if (event.repeat && key !== "j" && key !== "k") return;
  if (key in anywhere || !pane.isBusy()) command();
});

byId("single-keys").checked = !store.get("no-single-keys");
byId("single-keys").addEventListener("change", ({ target }) => store.set("no-single-keys", !target.checked || null));
