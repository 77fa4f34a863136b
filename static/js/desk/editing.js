// The form of the open action: editing it, and keeping it and its draft alike.

import { checkSoon, stopChecking } from "./checking.js";
import * as choices from "./choices.js";
import * as drafts from "./drafts.js";
import * as fields from "./fields.js";
import { byId, isResponse, on } from "./page.js";
import * as pane from "./pane.js";

export { clearNotes, markErrors, stopChecking } from "./checking.js";
/** Called once the server has recorded a decision on this action. */
export { forget as forgetDraft } from "./drafts.js";

const NUMBERED = 9;
const STARTS = [".choice-fields:not([hidden])", ".choice-title:has(> :checked)", ".answer", ".sheet.if-editing", ".if-editing"];
let undoing = null; // puts back what was last discarded

const hasEdits = () => fields.changed().some(fields.isEdit);
export const hasDraft = () => fields.changed().length > 0 || Boolean(byId("comment")?.value);

/** What `data-command` on a button of the form does. */
export const commands = { addItem, discardEarlier, reset, toggleEditing, undo: () => undoing(), useEarlier };

export function begin() {
  stopChecking();
  if (!pane.subject()) return;
  showDraft();
  byId("restored").hidden = !fields.changed().length;
}

/** All that is posted, whatever the intent. */
export function values() {
  const data = new FormData(byId("response"));
  const always = ["revision", "id", "left_out", "comment"].map((name) => [name, data.getAll(name)]);
  return { ...fields.read(fields.changed()), ...Object.fromEntries(always) };
}

function saveDraft() {
  const { id, revision } = pane.subject() ?? {};
  if (id && byId("comment")) drafts.saveComment(id, byId("comment").value);
  if (id && fields.all().length) drafts.saveFields(id, revision, drafted());
}

/** Goes to the first field of the edit or the answer. */
export function start() {
  if (byId("edit")) setEditing(true);
  const parts = STARTS.map((part) => pane.content().querySelector(part));
  const field = parts.filter(Boolean).map(fields.first).find(Boolean);
  field?.focus();
  if (field?.type === "text") field.select();
}

/** False if no choice has this number. */
export function choose(number) {
  const box = pane.content().querySelector(`.answer [data-number="${number}"] > input`);
  box?.click();
  if (box?.closest(".choice-title")) box.focus(); // which scrolls to it, and has a screen reader name it
  return Boolean(box);
}

// The draft

/** An answer is kept whole, so that it can take the place of a colleague's and not mix with it. */
function drafted() {
  const touched = fields.all().filter(fields.isChanged);
  if (!touched.length) return null;
  const answer = touched.every(fields.isEdit) ? [] : fields.all().filter((field) => !fields.isEdit(field));
  return { values: fields.read([...touched, ...answer]), lines: fields.describe(fields.changed()) };
}

function showDraft() {
  const { id, revision } = pane.subject();
  const { comment, revisions } = drafts.load(id);
  if (byId("comment") && byId("comment").value !== comment) byId("comment").value = comment;
  const wasChanged = fields.changed().length > 0;
  fields.reset(fields.all());
  if (revisions[revision] && fields.all().length) restore(revisions[revision]);
  showFormState();
  if (wasChanged || fields.changed().length) checkSoon();
}

function restore({ values, lines }) {
  const unplaced = fields.write(values).filter((name) => name in lines);
  list(byId("left-over"), unplaced.map((name) => lines[name]));
  byId("left-over").hidden = !unplaced.length;
  if (fields.all().filter(fields.isChanged).some(fields.isEdit)) setEditing(true);
}

function list(notice, lines) {
  const items = lines.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  notice.querySelector("ul").replaceChildren(...items);
}

/** Fields that were changed before a colleague's edit go into the form only when the reviewer says so. */
function earlierFields() {
  const { id, revision } = pane.subject();
  const made = fields.all().length ? drafts.earlier(id, revision) : undefined;
  return made && { kept: drafts.load(id).revisions[made], save: (kept) => drafts.saveFields(id, made, kept) };
}

function useEarlier() {
  const { kept, save } = earlierFields();
  restore(kept);
  save(null);
  changed();
}

function discardEarlier() {
  const { kept, save } = earlierFields();
  save(null);
  offerUndo(() => save(kept));
}

function discard(some) {
  const before = drafted();
  fields.reset(some);
  offerUndo(() => restore(before));
}

function offerUndo(restoreDiscarded) {
  changed();
  byId("discarded").hidden = false;
  undoing = () => {
    restoreDiscarded();
    changed();
  };
}

// The buttons among the fields

function toggleEditing() {
  if (!pane.content().matches(".editing")) return start();
  if (hasEdits()) discard(fields.all().filter(fields.isEdit));
  setEditing(false);
}

function reset(button) {
  const control = button.closest("[data-control]");
  discard(fields.within(control));
  fields.first(control).focus();
}

function addItem(button) {
  const item = fields.addItem(button.closest("[data-items]"));
  changed();
  if (item) fields.first(item).focus();
}

// What the page says about the form

function setEditing(isEditing) {
  pane.content().classList.toggle("editing", isEditing);
  showFormState();
}

function showFormState() {
  fields.showBlanks();
  choices.show();
  const [touched, isEdited, earlier] = [fields.changed(), hasEdits(), earlierFields()];
  const controls = new Set(touched.map((field) => field.closest("[data-control]")));
  for (const control of pane.content().querySelectorAll("[data-control]")) {
    control.classList.toggle("changed", controls.has(control));
  }
  numberOptions();
  if (!touched.length) byId("restored").hidden = true;
  for (const hint of pane.content().querySelectorAll("[data-until-changed]")) hint.hidden = touched.length > 0;
  byId("carried").hidden = !touched.length;
  byId("kept-apart").hidden = !earlier;
  if (earlier) list(byId("kept-apart"), Object.values(earlier.kept.lines));
  if (byId("approve-label")) byId("approve-label").textContent = isEdited ? "Approve with edits" : "Approve";
  if (byId("edit")) {
    const isEditing = pane.content().matches(".editing");
    byId("edit").firstElementChild.textContent = !isEditing ? "Edit" : isEdited ? "Discard" : "Cancel";
  }
}

/** Across all of an answer's choices, so that each key has one meaning, which the page shows. */
function numberOptions() {
  const options = [...pane.content().querySelectorAll(".answer :is(.choice-title, .options:not(.choice *) > label)")];
  // A colleague's edit is shown first, and must not change the numbers of the agent's choices.
  options.sort((one, other) => one.matches("[data-numbered-last]") - other.matches("[data-numbered-last]"));
  for (const option of options) delete option.dataset.number;
  options.filter(fields.isInUse).slice(0, NUMBERED).forEach((option, index) => (option.dataset.number = index + 1));
}

function changed() {
  byId("discarded").hidden = true;
  showFormState();
  saveDraft();
  checkSoon();
}

on("input", ({ target }) => {
  if (!isResponse(target.form) || !pane.subject()) return;
  target.removeAttribute("data-unreadable");
  if (target.id === "comment") drafts.saveComment(pane.subject().id, target.value);
  else changed();
});

// A date that cannot be read has no value, so a key that makes it so, or ends that, sends no `input`.
let wasUnreadable = false;
on("keydown", ({ target }) => (wasUnreadable = Boolean(target.validity?.badInput)), { capture: true });
on("keyup", ({ target }) => isResponse(target.form) && target.validity.badInput !== wasUnreadable && changed());

// Two tabs on one action show one draft, so neither can write over what was typed in the other.
drafts.onChangedElsewhere((id) => id === pane.subject()?.id && showDraft());
