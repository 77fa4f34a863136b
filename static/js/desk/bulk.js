// Ticked rows. They are decided only from the page that lists them.

import { byId } from "./page.js";
import * as pane from "./pane.js";
import * as queue from "./queue.js";

const MOST = 100;
const boxes = (state = "") => [...byId("rows").querySelectorAll(`.row-select input${state}`)];

export const isChoosing = () => boxes(":checked").length > 0 && !pane.content().matches("[data-bulk]");

export function count() {
  const ticked = boxes(":checked").length;
  byId("selection").hidden = !ticked;
  byId("selected-count").textContent = `${ticked} selected`;
}

export function toggleOpenRow() {
  queue.openRow()?.querySelector(".row-select input")?.click();
}

export function selectEvery(isTicked) {
  boxes().forEach((box, index) => (box.checked = isTicked && index < MOST));
  changed();
}

export function open() {
  pane.open(byId("desk").dataset.bulkUrl, boxes(":checked").map((box) => ["id", box.value]));
}

function changed() {
  count();
  if (pane.content().matches("[data-bulk]")) open(); // so that the list and the ticks never disagree
}

byId("rows").addEventListener("change", changed);
