// A question's choices. Only the picked one has its fields in view, so none can be typed in and left unsent.

import * as fields from "./fields.js";
import { byId, on } from "./page.js";

const cards = () => [...byId("response").querySelectorAll("[data-choice]")];
const radioOf = (card) => card.querySelector(".choice-title > input");
const isEdited = (card) => fields.within(card).some((field) => field !== radioOf(card) && fields.isChanged(field));

/** Hiding a choice's fields keeps what they hold, and takes them out of what is sent. */
export function show() {
  for (const card of cards()) {
    const [isPicked, own] = [radioOf(card).checked, card.querySelector(".choice-fields")];
    if (own) own.hidden = !isPicked;
    card.querySelector("[data-edits-kept]").hidden = isPicked || !isEdited(card);
  }
  if (cards().length) sayWhatIsSent();
}

/** Beside the button, since the picked choice may be scrolled out of view. */
function sayWhatIsSent() {
  const card = cards().find((one) => radioOf(one).checked);
  const edits = card && isEdited(card) ? ", with your edits" : "";
  const words = card ? `Your answer is “${radioOf(card).parentElement.textContent}”${edits}.` : "Nothing is picked yet.";
  if (byId("picked").textContent !== words) byId("picked").textContent = words;
}

// A click anywhere on a choice picks it, unless it selected text to copy into another.
on("click", ({ target }) => {
  const card = target.closest("[data-choice]");
  if (!card || radioOf(card).checked || target.closest(".choice-title") || !getSelection().isCollapsed) return;
  radioOf(card).click();
  radioOf(card).focus({ preventScroll: true });
});
