// The fields of the response form: what each holds, how that differs from what was drawn, and putting it back.

import { byId } from "./page.js";

const FIELDS = "input:not([type=hidden], [type=submit]), textarea, select";
const PARTS = ".if-editing, .answer";
const MOST_NEW_ITEMS = 100;
const LONGEST_DESCRIBED = 2000;
// A browser gives "" for a date that it cannot read. This is sent instead, and the server refuses it.
const UNREADABLE = "unreadable";

const isBox = (field) => ["checkbox", "radio"].includes(field.type);
const isCounter = (field) => field.matches("[data-added]");
const counterOf = (items) => items.querySelector(":scope > .members > [data-added]");
const depth = (name) => name.replace(/-added$/, "").split("-").length;

export const within = (element) => [...element.querySelectorAll(`${FIELDS}, [data-added]`)];
export const all = () => (byId("response") ? within(byId("response")).filter((one) => one.closest(PARTS)) : []);
export const isEdit = (field) => Boolean(field.closest(".if-editing"));

/** False inside a removed item or a group that is left out, and for the meaning of a blank that is not blank. */
export const isInUse = (field) => !field.closest("[hidden], .item:has(> .remove > :checked) > :not(.remove)");

/** The field to type in. A typed letter would change a choice of what a blank means, so those come last. */
export function first(element) {
  const found = [...element.querySelectorAll(FIELDS)].filter(isInUse);
  return found.find((field) => !field.name.endsWith("-blank")) ?? found[0];
}

/** What could not be read cannot be put back from a draft either, so that field stays so until it is typed in. */
const valueOf = (field) => (field.validity.badInput || field.matches("[data-unreadable]") ? UNREADABLE : field.value);

function initial(field) {
  if (isCounter(field)) return "0";
  if (field.options) return ([...field.options].find((one) => one.defaultSelected) ?? field.options[0]).value;
  return field.defaultValue;
}

export const isChanged = (field) => (isBox(field) ? field.checked !== field.defaultChecked : valueOf(field) !== initial(field));

/** What is sent. A field that was left alone is not, so nothing that a browser does to it can matter. */
export const changed = () => all().filter((field) => isInUse(field) && isChanged(field));

/** `{name: [value]}`, as it is posted. A set of boxes with none ticked is one empty value. */
export function read(fields) {
  const names = new Set(fields.map((field) => field.name));
  const values = Object.fromEntries([...names].map((name) => [name, []]));
  for (const field of all().filter((one) => names.has(one.name))) {
    if (!isBox(field) || field.checked) values[field.name].push(valueOf(field));
  }
  for (const name of names) if (!values[name].length) values[name].push("");
  return values;
}

/** Fills in what `read` gave, and returns the names that this form has no place for. */
export function write(values) {
  // Outermost first, so that a list has its added items before their fields are filled.
  const names = Object.keys(values).sort((one, other) => depth(one) - depth(other));
  return names.filter((name) => !writeOne(name, values[name]));
}

function writeOne(name, values) {
  const fields = within(byId("response")).filter((one) => one.name === name);
  const [field] = fields;
  if (!field) return false;
  if (isBox(field) || field.options) {
    const offered = [...(field.options ?? fields)].map((one) => one.value);
    if (!values.every((value) => offered.includes(value) || (isBox(field) && !value))) return false;
  }
  if (isBox(field)) for (const box of fields) box.checked = values.includes(box.value);
  else if (isCounter(field)) setCount(field.closest("[data-items]"), Number(values[0]));
  else setValue(field, values[0]);
  return true;
}

function setValue(field, value) {
  const isUnreadable = field.type === "date" && value === UNREADABLE;
  field.toggleAttribute("data-unreadable", isUnreadable);
  if (field.validity.badInput) field.value = "2000-01-01"; // or "" would count as no change, and clear nothing
  field.value = isUnreadable ? "" : value;
}

export function reset(fields) {
  for (const field of fields.filter(isChanged)) {
    if (isBox(field)) field.checked = field.defaultChecked;
    else if (isCounter(field)) setCount(field.closest("[data-items]"), 0);
    else setValue(field, initial(field));
  }
}

/** Returns the item, unless the list has as many new ones as the server reads. */
export function addItem(items) {
  const counter = counterOf(items);
  if (counter.value >= MOST_NEW_ITEMS) return null;
  const [template, name] = [counter.previousElementSibling, items.dataset.items];
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll(`${name}-new`, `${name}-n${counter.value}`));
  counter.value = Number(counter.value) + 1;
  return template.previousElementSibling;
}

function setCount(items, count) {
  const counter = counterOf(items);
  for (; counter.value > count; counter.value -= 1) counter.previousElementSibling.previousElementSibling.remove();
  while (counter.value < count && addItem(items));
}

/** Shows what each blank field stands for, and hides the members of each group that is not filled in. */
export function showBlanks() {
  for (const choice of byId("response").querySelectorAll(".blank-choice")) {
    choice.parentElement.querySelector(":scope > .members").hidden = choice.value !== "filled";
  }
  for (const note of byId("response").querySelectorAll(".blank-note")) note.hidden = !isBlank(note.parentElement);
}

function isBlank(body) {
  if (body.matches(".members")) return !body.querySelector(":scope > .item > .remove > :not(:checked)");
  return [...body.querySelectorAll("input:not([type=hidden]), textarea")].every((one) => (isBox(one) ? !one.checked : !valueOf(one)));
}

/** A line for each name, to say what a draft holds when it cannot be shown in its fields. */
export function describe(fields) {
  const lines = {};
  for (const field of fields.filter((one) => !isCounter(one))) {
    const item = field.name.endsWith("-removed") && field.closest(".item");
    lines[field.name] ??= item ? `${labelOf(item)}: remove ${drawnIn(item)}` : `${labelOf(field)}: ${shownIn(field)}`;
  }
  return lines;
}

function labelOf(element) {
  const labels = [];
  for (let part = element; (part = part.parentElement.closest(".group, [data-control]")); ) {
    labels.unshift(part.querySelector("legend, .control-label > :first-child").textContent);
  }
  return labels.join(" › ") || element.ariaLabel;
}

function shownIn(field) {
  if (field.options) return field.selectedOptions[0].text;
  if (!isBox(field)) return shortened(valueOf(field)) || "(blank)";
  const ticked = all().filter((one) => one.name === field.name && one.checked);
  return ticked.map((one) => one.parentElement.textContent.trim() || "ticked").join(", ") || "(not ticked)";
}

function drawnIn(item) {
  const texts = within(item).filter((one) => !isBox(one) && !isCounter(one) && !one.options);
  return shortened(texts.map(initial).filter(Boolean).join(", "));
}

const shortened = (text) => (text.length > LONGEST_DESCRIBED ? `${text.slice(0, LONGEST_DESCRIBED)}…` : text);
