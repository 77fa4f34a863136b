// The fields of the open action: what differs from how they were drawn, its draft, and its live diff.

import * as drafts from "./drafts.js";
import { byId, debounced, isResponse, on } from "./page.js";
import * as pane from "./pane.js";
import { line } from "./requests.js";

const FIELDS = "input:not([type=hidden], [type=submit]), textarea, select";
const MOST_NEW_ITEMS = 100;
let isCheckDue = false;
let turn = 0; // rises whenever an answer to an earlier check has become worthless

const fieldsIn = (element) => [...element.querySelectorAll(FIELDS)];
const isBox = (field) => ["checkbox", "radio"].includes(field.type);
const isEdit = (field) => Boolean(field.closest(".if-editing"));
const initialOption = (select) => [...select.options].find((one) => one.defaultSelected) ?? select.options[0];

function isChanged(field) {
  if (field.matches("[data-added]")) return field.value !== "0";
  if (isBox(field)) return field.checked !== field.defaultChecked;
  return field.value !== (field.options ? initialOption(field).value : field.defaultValue);
}

function changedFields() {
  const fields = [...pane.content().querySelectorAll(`${FIELDS}, [data-added]`)];
  return fields.filter((field) => isResponse(field.form) && isChanged(field));
}

export const hasDraft = () => changedFields().length > 0;

/** What `data-command` on a button of the form does. */
export const commands = { addItem, reset, toggleEditing: toggle };

export function begin() {
  turn += 1;
  const draft = pane.subject() && drafts.load(pane.subject().id);
  if (!draft) return;
  // Outermost first, so that a list has its added items before their fields are filled.
  const { fields, revision } = draft;
  for (const name of Object.keys(fields).sort((one, other) => depth(one) - depth(other))) restore(name, fields[name]);
  if (changedFields().some(isEdit)) {
    setEditing(true);
    sayRestored(revision !== pane.subject().revision);
  }
  reflect();
  check();
}

/** The edited fields may be out of sight, and after another's edit a list's items may have changed places. */
function sayRestored(isFromEarlierRevision) {
  byId("restored").hidden = false;
  byId("restored").classList.toggle("warning", isFromEarlierRevision);
  byId("restored").textContent = isFromEarlierRevision
    ? "Your unsent edits are restored, but someone has edited this since you made them. Check each one."
    : "Your unsent edits are restored.";
}

const depth = (name) => name.replace(/-added$/, "").split("-").length;

function restore(name, values) {
  for (const field of [...byId("response").elements].filter((one) => one.name === name)) {
    if (field.matches("[data-added]")) while (Number(field.value) < values[0]) appendItem(field.closest("[data-items]"));
    else if (isBox(field)) field.checked = values.includes(field.value);
    else if (field.type !== "hidden") field.value = values[0];
  }
}

function changedValues(...also) {
  const data = new FormData(byId("response"));
  const names = [...changedFields().map((field) => field.name), ...also];
  return Object.fromEntries(names.map((name) => [name, data.getAll(name)]));
}

/** What to send. A field that was left alone is not sent, so nothing that a browser does to it can matter. */
export const values = () => changedValues("revision", "id", "comment");

export function saveDraft() {
  if (pane.subject()) drafts.save(pane.subject().id, changedValues(), pane.subject().revision);
}

/** Called once the server has recorded a decision on this action. */
export const forgetDraft = (id) => drafts.save(id, {});

/** Goes to the first field of the edit or the answer. */
export function start() {
  if (byId("edit")) setEditing(true);
  const parts = [".answer", ".sheet.if-editing", ".if-editing"].map((part) => pane.content().querySelector(part));
  const field = parts.find(Boolean)?.querySelector(FIELDS);
  field?.focus();
  if (field?.type === "text") field.select();
}

export function choose(number) {
  pane.content().querySelectorAll(".answer .root [type=radio]")[number - 1]?.click();
}

function toggle() {
  if (!pane.content().matches(".editing")) return start();
  for (const field of changedFields().filter(isEdit)) {
    if (field.matches("[data-added]")) removeAdded(field);
    else resetField(field);
  }
  setEditing(false);
  changed();
}

function reset(button) {
  const fields = fieldsIn(button.closest("[data-control]"));
  fields.forEach(resetField);
  fields[0].focus();
  changed();
}

function addItem(button) {
  const items = button.closest("[data-items]");
  if (counterOf(items).value >= MOST_NEW_ITEMS) return;
  appendItem(items).querySelector(FIELDS).focus();
  changed();
}

const counterOf = (items) => items.querySelector(":scope > .members > [data-added]");

function appendItem(items) {
  const [blank, counter, name] = [items.querySelector(":scope > .members > template"), counterOf(items), items.dataset.items];
  blank.insertAdjacentHTML("beforebegin", blank.innerHTML.replaceAll(`${name}-new`, `${name}-n${counter.value}`));
  counter.value = Number(counter.value) + 1;
  return blank.previousElementSibling;
}

function removeAdded(counter) {
  const blank = counter.previousElementSibling;
  for (; counter.value !== "0"; counter.value -= 1) blank.previousElementSibling.remove();
}

function resetField(field) {
  if (isBox(field)) field.checked = field.defaultChecked;
  else field.value = field.options ? initialOption(field).value : field.defaultValue;
}

function setEditing(isEditing) {
  pane.content().classList.toggle("editing", isEditing);
  reflect();
}

function reflect() {
  const fields = changedFields();
  const hasEdits = fields.some(isEdit);
  const controls = new Set(fields.map((field) => field.closest("[data-control]")));
  for (const control of pane.content().querySelectorAll("[data-control]")) {
    control.classList.toggle("changed", controls.has(control));
  }
  if (!hasEdits) byId("restored").hidden = true;
  if (byId("approve-label")) byId("approve-label").textContent = hasEdits ? "Approve with edits" : "Approve";
  if (byId("edit")) {
    const isEditing = pane.content().matches(".editing");
    byId("edit").firstElementChild.textContent = !isEditing ? "Edit" : hasEdits ? "Discard" : "Cancel";
  }
}

function changed() {
  reflect();
  saveDraft();
  checkSoon();
}

export function clearNotes() {
  turn += 1;
  for (const note of pane.content().querySelectorAll("[data-note], #feedback")) note.replaceChildren();
}

/** Marks the fields that now have an error, and returns the first. */
export function markErrors() {
  for (const field of pane.content().querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
  const errors = [...pane.content().querySelectorAll(".control-error:not(:empty)")];
  for (const error of errors) byId(error.id.replace("error-", ""))?.setAttribute("aria-invalid", "true");
  return errors[0]?.closest("[data-control], .members").querySelector(FIELDS);
}

export function stopChecking() {
  turn += 1;
  isCheckDue = false;
}

const check = line(() => {
  const [thisTurn, url] = [turn, pane.content().dataset.checkUrl];
  if (!url || pane.isBusy() || !pane.content().querySelector("[data-control]")) return null;
  return {
    verb: "POST",
    url,
    values: values(),
    target: byId("feedback"),
    swap: "innerHTML",
    isWanted: () => turn === thisTurn,
    before: clearNotes,
    after: markErrors,
  };
});

const checkLater = debounced(() => isCheckDue && check(), 200);

function checkSoon() {
  isCheckDue = true;
  checkLater();
}

on("input", ({ target }) => {
  if (!isResponse(target.form)) return;
  if (target.id === "comment") saveDraft();
  else changed();
});
on("desk:opening", stopChecking);
