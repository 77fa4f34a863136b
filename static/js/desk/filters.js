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

form.addEventListener("input", debounced(apply, 200));
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("input")) return;
  apply();
  event.target.blur();
});
