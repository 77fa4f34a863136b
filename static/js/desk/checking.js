// The notes beside the fields: each one's change and error, asked of the server as the reviewer types.

import * as fields from "./fields.js";
import { byId, debounced, on } from "./page.js";
import * as pane from "./pane.js";
import { serialized } from "./requests.js";

let isDue = false;
let generation = 0; // rises whenever an answer to an earlier check becomes stale

const errors = () => [...pane.content().querySelectorAll(".control-error:not(:empty)")];
const nameOf = (error) => error.id.replace("error-", "");

export function clearNotes() {
  generation += 1;
  for (const note of pane.content().querySelectorAll("[data-note], #feedback")) note.replaceChildren();
}

/** Marks the fields that now have an error, and returns the first. */
export function markErrors() {
  for (const field of pane.content().querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
  for (const error of errors()) byId(nameOf(error))?.setAttribute("aria-invalid", "true");
  const part = errors()[0]?.closest("[data-control], .group, .root-group");
  return part && fields.first(part);
}

export function stopChecking() {
  generation += 1;
  isDue = false;
}

const check = serialized(() => {
  const [thisGeneration, { checkUrl, revision }] = [generation, pane.content().dataset];
  if (!isDue || !checkUrl || pane.isBusy() || !fields.all().length) return null;
  return {
    verb: "POST",
    url: checkUrl,
    values: { ...fields.read(fields.changed()), revision, marked: errors().map(nameOf) },
    target: byId("feedback"),
    swap: "innerHTML",
    isWanted: () => generation === thisGeneration,
    before: clearNotes,
    after: markErrors,
  };
});

const checkLater = debounced(check, 200);

export function checkSoon() {
  isDue = true;
  checkLater();
}

on("desk:opening", stopChecking);
