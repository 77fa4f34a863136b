// The keyboard, as one state machine. Only `press` decides anything, and only Enter or Ctrl+Enter leads to it.

import * as bulk from "./bulk.js";
import * as editing from "./editing.js";
import * as filters from "./filters.js";
import * as granting from "./granting.js";
import { isField, isPrintable, moveOf } from "./keystrokes.js";
import { byId, isResponse, on } from "./page.js";
import * as pane from "./pane.js";
import * as queue from "./queue.js";
import * as responding from "./responding.js";
import { store } from "./store.js";
import * as typeahead from "./typeahead.js";

const SETTLE_MS = 600;
const OFF_NOTICE = "That looked like typing, so the shortcuts are off. Press Esc or click to turn them on.";

let state = document.documentElement.hasAttribute("data-typed-early") ? "off" : "ready";
let isMoving = false;
let quiet;

// Next states that depend on the page.

function rest() {
  const focused = document.activeElement;
  if (byId("help").open) return "help";
  if (isField(focused)) return "typing";
  if (responding.isPosting()) return "posting";
  if (pane.isBusy()) return pane.isSending() ? "sending" : "loading";
  if (responding.isVerdict(focused)) return "armed";
  if (focused.matches("#response button") || granting.isOpen()) return "between";
  return bulk.hasTicks() && !pane.hasForm() ? "ticked" : "ready";
}

const stay = () => state;
const settle = () => (rest() === "ready" ? "settling" : rest());
const rejectingIfBlank = () => (byId("comment").value ? "typing" : "rejecting");
const offUnlessTyping = () => (rest() === "typing" ? "typing" : "off");

// Effects. One that returns false found nothing to act on, which turns the keys off.

const native = () => {}; // the browser handles the key
const nothing = () => {};
const press = () => void responding.armed()?.click();
const step = ({ direction }) => void queue.step(direction);
const choose = ({ number }) => editing.choose(number);
const write = (intent) => () => responding.write(intent);
const edit = () => typeahead.goTo("edit");
const wait = (intent) => () => typeahead.start(intent);
const search = () => byId("search").select();
export const showHelp = () => byId("help").showModal();

function take() {
  if (!byId("take")) return false;
  byId("take").click();
}

function rejectTicked() {
  bulk.open();
  typeahead.start("reject");
}

function leave() {
  typeahead.cancel();
  filters.clearFocused();
  byId("help").close();
  granting.close();
  if (document.activeElement.closest("details")) return; // a menu puts the focus back itself
  document.activeElement.blur();
  pane.focus();
}

function disarm() {
  typeahead.cancel();
  if (responding.isVerdict(document.activeElement)) (granting.isOpen() ? byId("granting") : pane).focus();
}

function enterPane() {
  if (!document.activeElement.closest("#filters, dialog")) pane.focus();
  return typeahead.deliver();
}

function dropTypeahead() {
  if (pane.isBusy()) return;
  typeahead.cancel();
  return false;
}

// The table: state → move → [effect, next state]. keystrokes.js names the moves that keys make.

const OFF = [nothing, "off"];

/** What a state does with a move that its own row leaves out. */
const OTHERWISE = {
  printable: OFF,
  text: [native, rest], //           a key in a field
  enter: [native, stay],
  send: [press, rest], //            Ctrl+Enter
  chord: [native, stay],
  escape: [leave, rest],
  pointer: [typeahead.cancel, rest],
  focus: [native, rest],
  page: [native, rest], //           the pane began or stopped waiting, or its buttons or the ticks changed
  drawn: [enterPane, rest], //       the pane was replaced
  away: [native, stay], //           the window lost the focus
  quiet: [native, stay], //          no key for SETTLE_MS
};

const NAVIGATION = {
  step: [step, settle],
  tick: [bulk.toggleOpenRow, rest],
  together: [bulk.open, rest],
  search: [search, rest],
  help: [showHelp, rest],
};

const WRITING = {
  reject: [write("reject"), rest],
  changes: [write("changes"), rest],
  comment: [write("comment"), rest],
  edit: [edit, settle],
};

const ON_WHAT_IS_OPEN = {
  ...NAVIGATION,
  ...WRITING,
  approve: [responding.armApprove, "armed"],
  reject: [write("reject"), rejectingIfBlank],
  choose: [choose, rest],
  take: [take, settle],
  space: [native, settle],
};

const TYPING_AHEAD = {
  reject: [wait("reject"), "ahead"],
  changes: [wait("changes"), "ahead"],
  comment: [wait("comment"), "ahead"],
  edit: [wait("edit"), "ahead"],
};

// If the page takes away the field or button in use, the keys that follow were meant for it.
const INTERRUPTED = { page: [native, stay], drawn: [enterPane, offUnlessTyping] };

const TABLE = {
  // The pane is drawn, and the focus is in no field.
  ready: ON_WHAT_IS_OPEN,
  // The last key could have begun a word, as `t` begins "ta".
  settling: {
    ...ON_WHAT_IS_OPEN,
    ...WRITING,
    approve: OFF,
    focus: [native, settle],
    page: [native, settle],
    quiet: [native, rest],
  },
  // Rows are ticked and nothing is open, so the deciding keys open the page that lists them.
  ticked: { ...NAVIGATION, approve: [bulk.open, rest], reject: [rejectTicked, "ahead"], space: [native, rest] },
  loading: { ...NAVIGATION, ...TYPING_AHEAD },
  // A decision is on its way, and the next action will open by itself.
  sending: { ...TYPING_AHEAD, step: [nothing, stay] },
  // A comment is on its way, and this action will stay open.
  posting: WRITING,
  // The focus is on a button that decides.
  armed: { ...INTERRUPTED, enter: [press, rest], chord: [native, "off"], away: [leave, rest] },
  // The last key was `r`.
  rejecting: { ...INTERRUPTED, enter: [press, rest], away: [native, rest] },
  typing: { ...INTERRUPTED, enter: [native, settle] },
  // The focus is among the fields but in none, as on Reset or in a dialog. A letter was meant for a field.
  between: { ...INTERRUPTED, space: [native, stay] },
  // Text is being typed for a field that has not arrived.
  ahead: {
    text: [native, stay],
    enter: [native, () => (typeahead.hasText() ? "ahead" : "off")],
    send: OFF,
    focus: [native, stay],
    page: [dropTypeahead, stay],
    drawn: [enterPane, settle],
  },
  help: { space: [native, stay], focus: [native, settle], page: [native, stay] },
  // Only Esc and the pointer lead out.
  off: {
    text: [native, stay],
    send: OFF,
    pointer: [disarm, rest], // "an" leaves the focus on Approve, and a touch that scrolls does not move it
    focus: [native, stay],
    page: [dropTypeahead, stay],
    drawn: [enterPane, stay],
  },
};

/** True if the browser should handle the key too. */
function move(name, detail, from = state) {
  if (isMoving) return true; // an effect's own changes of focus are not moves
  const [effect, next] = TABLE[from][name] ?? OTHERWISE[isPrintable(name) ? "printable" : name];
  let reached = "off"; // also if the effect throws
  isMoving = true;
  try {
    if (effect(detail) !== false) reached = typeof next === "function" ? next() : next;
  } finally {
    state = reached;
    isMoving = false;
    show();
  }
  clearTimeout(quiet);
  if (state === "settling") quiet = setTimeout(() => move("quiet"), SETTLE_MS);
  return effect === native;
}

function show() {
  const notice = state === "off" ? OFF_NOTICE : "";
  document.body.dataset.keys = state;
  if (byId("keys-off").textContent !== notice) byId("keys-off").textContent = notice;
  responding.showArmed(state !== "off");
}

/** A key can wait in the browser while a large pane is drawn. It was not pressed on that pane. */
function stateBeforeDrawing(name) {
  if (name === "send") return "off";
  return state === "ready" ? "settling" : state;
}

/** Browsers press a focused button on Enter and on Space, and some button of the form on Enter in a control. */
function keepFromPressing(event) {
  const { key, target } = event;
  if (["Enter", " "].includes(key) && responding.isVerdict(target)) event.preventDefault();
  if (key === "Enter" && isResponse(target.form) && target.matches("input, select")) event.preventDefault();
}

on("keydown", (event) => {
  keepFromPressing(event);
  const { name, ...detail } = moveOf(event) ?? {};
  if (!name) return;
  if (isPrintable(name) && !byId("single-keys").checked) return void (state === "armed" && move("other"));
  // A held key counts once, unless it types, scrolls or walks the list.
  const mayRepeat = ["text", "chord", "space", "step"].includes(name) || (name === "enter" && state === "typing");
  if (event.repeat && !mayRepeat) return event.preventDefault();
  const from = event.timeStamp < pane.drawnAt ? stateBeforeDrawing(name) : state;
  if (!move(name, detail, from)) event.preventDefault();
});
on("keyup", keepFromPressing);
on("input", show);
on("focusin", () => move("focus"));
on("pointerdown", () => move("pointer"));
on("pointerup", () => move("pointer"));
on("desk:changed", () => move("page"));
addEventListener("blur", () => move("away"));
byId("help").addEventListener("close", () => move("focus"));

export const begin = () => move("drawn");

byId("single-keys").checked = !store.get("no-single-keys");
byId("single-keys").addEventListener("change", ({ target }) => store.set("no-single-keys", !target.checked || null));
