// Search and filters apply as they are typed.

import { byId, debounced } from "./page.js";
import * as pane from "./pane.js";
import * as queue from "./queue.js";

const form = byId("filters");

function apply() {
  const given = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
  pane.select(given.filter(([name, value]) => value && !(name === "view" && value === "review")));
  queue.refresh();
}

/** Esc empties the box that it is pressed in. Browsers differ on that, so it is done here. */
export function clearFocused() {
  if (!document.activeElement.matches("#filters input")) return;
  document.activeElement.value = "";
  apply();
}

form.addEventListener("input", debounced(apply, 200));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("input")) return;
  apply();
  event.target.blur();
});
