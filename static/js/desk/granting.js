// "Approve, and the like of it…". The server writes the sentence, and only the one on show can be confirmed.

import * as drafts from "./drafts.js";
import * as editing from "./editing.js";
import { byId, debounced, errorNotice, guardAgainstDoubleClick, on } from "./page.js";
import * as pane from "./pane.js";
import { serialized } from "./requests.js";

let generation = 0; // rises whenever the sentence on show, or on its way, becomes stale

const inputs = () => [...byId("bounds").querySelectorAll("input")];
const typed = () => Object.fromEntries(inputs().map(({ name, value }) => [name, value]));

export const isOpen = () => Boolean(byId("granting")?.open);
export const values = () => ({ ...typed(), digest: byId("coverage").dataset.digest });
export const commands = { openOffer: open, closeOffer: close };

function open() {
  if (pane.isBusy()) return;
  const dialog = byId("granting");
  byId("granting-title").firstElementChild.textContent = byId("approve-label").textContent;
  byId("bounds").replaceChildren();
  byId("coverage").textContent = "Loading…";
  withdrawSentence();
  guardAgainstDoubleClick(dialog);
  dialog.showModal();
  dialog.focus();
  fetchSentence();
}

export function close() {
  if (!isOpen()) return;
  withdrawSentence();
  byId("granting").close();
  pane.focus();
}

function withdrawSentence() {
  generation += 1;
  byId("grant").disabled = true;
  byId("coverage").dataset.digest = "";
  byId("coverage").ariaBusy = "true";
}

const fetchSentence = serialized(() => {
  if (!isOpen()) return null;
  const [thisGeneration, dialog] = [generation, byId("granting")];
  const bounds = inputs().length ? typed() : drafts.load(pane.subject().id).bounds;
  return {
    verb: "POST",
    url: dialog.dataset.url,
    values: { ...editing.values(), ...bounds },
    target: dialog,
    swap: "none",
    isWanted: () => dialog.isConnected && generation === thisGeneration,
    after: (reply) => draw(new DOMParser().parseFromString(reply.responseText, "text/html")),
    failed: (message) => showCoverage([errorNotice(message)], ""),
  };
});

/** The fields are drawn once, so that typing is never disturbed. */
function draw(fresh) {
  const { childNodes, dataset } = fresh.getElementById("coverage");
  if (!inputs().length) byId("bounds").append(...fresh.getElementById("bounds").childNodes);
  showCoverage(childNodes, dataset.digest);
  for (const input of inputs()) input.ariaInvalid = byId(`${input.id}_error`) ? "true" : null;
}

function showCoverage(nodes, digest) {
  byId("coverage").replaceChildren(...nodes);
  byId("coverage").dataset.digest = digest;
  byId("coverage").ariaBusy = null;
  byId("grant").disabled = !digest;
}

const fetchSoon = debounced(fetchSentence, 200);

on("input", ({ target }) => {
  if (!target.closest("#bounds")) return;
  withdrawSentence();
  drafts.saveBound(pane.subject().id, target.name, target.value);
  fetchSoon();
});

// As by a phone's Back gesture. The event does not bubble.
on("cancel", close, { capture: true });
// Another tab may have changed the edits that the sentence is about.
drafts.onChangedElsewhere((id) => id === pane.subject()?.id && close());
