// Ticked rows, and the comment for them. They are decided only from the page that lists them.

import { byId, on, root, toast, user } from "./page.js";
import * as pane from "./pane.js";
import * as queue from "./queue.js";

const MOST = Number(byId("desk").dataset.bulkLimit);
const STORED_AS = `hitl:${root}:${user}:ticks`;

// Kept for the tab, so that they outlast a search, another view and a row that leaves the page.
let { ids, comment } = stored();
let isFromALink = performance.getEntriesByType("navigation")[0]?.type === "navigate";

const boxes = () => [...byId("rows").querySelectorAll(".row-select input")];
const isListed = () => pane.content().matches("[data-bulk]");
export const hasTicks = () => ids.size > 0;

function stored() {
  try {
    const kept = JSON.parse(sessionStorage.getItem(STORED_AS));
    return { ids: new Set(kept.ids), comment: kept.comment };
  } catch {
    return { ids: new Set(), comment: "" };
  }
}

function save() {
  try {
    if (ids.size || comment) sessionStorage.setItem(STORED_AS, JSON.stringify({ ids: [...ids], comment }));
    else sessionStorage.removeItem(STORED_AS);
  } catch {
    // Storage is off or full, so they last until the page is left.
  }
}

export function begin() {
  const isOutdated = isListed() && !isFromALink && hasTicks() && !isInTheAddress();
  isFromALink = false;
  if (isOutdated) {
    // Back has led to an earlier list. Once the rest of the desk has begun, the present ticks take its place.
    queueMicrotask(relist);
  } else if (isListed()) {
    // The page can be reached by its address, and the ticks must agree with what it would decide.
    ids = new Set(new FormData(byId("response")).getAll("id"));
    if (byId("comment")) byId("comment").value = comment;
  }
  show();
}

export function show() {
  // A row that is shown without a box has been settled, or routed elsewhere.
  const closed = isListed() ? [] : byId("rows").querySelectorAll(".row:not(:has(.row-select)) > a");
  for (const link of closed) ids.delete(link.pathname.split("/").at(-2));
  for (const box of boxes()) box.checked = ids.has(box.value);
  const elsewhere = ids.size - boxes().filter((box) => box.checked).length;
  byId("selection").hidden = !ids.size;
  byId("selected-count").textContent = `${ids.size} selected`;
  byId("selected-elsewhere").textContent = elsewhere ? `${elsewhere} not in this list` : "";
  save();
  pane.announce();
}

/** False if what is open has no row to tick. */
export function toggleOpenRow() {
  const box = queue.openRow()?.querySelector(".row-select input");
  if (!box) return false;
  tick([box.value], !box.checked);
}

export function untick(id) {
  ids.delete(id);
  show();
}

export function clear() {
  [ids, comment] = [new Set(), ""];
  show();
}

/** False if nothing is ticked. */
export function open() {
  if (!hasTicks()) return false;
  pane.open(byId("desk").dataset.bulkUrl, named(ids));
}

export function openReport(sent, verdict) {
  pane.open(byId("desk").dataset.bulkUrl, [...named(sent), ["report", verdict]]);
}

const named = (some) => [...some].map((id) => ["id", id]);
const relist = () => pane.replace(location.pathname, named(ids));

function isInTheAddress() {
  const there = new Set(new URLSearchParams(location.search).getAll("id"));
  return there.size === ids.size && [...ids].every((id) => there.has(id));
}

function tick(some, isTicked) {
  if (pane.isSending()) return show();
  for (const id of some) {
    if (!isTicked) ids.delete(id);
    else if (ids.size < MOST) ids.add(id);
    else if (!ids.has(id)) toast(`${MOST} actions at most can be decided together.`);
  }
  // So that the page and the ticks never disagree, also while it is still on its way.
  if (location.pathname === byId("desk").dataset.bulkUrl && (isListed() || pane.isBusy())) relist();
  show();
}

export const commands = {
  bulk: open,
  leaveOut: (button) => tick([button.closest("[data-item]").dataset.item], false),
  selectAll: () => tick(boxes().map((box) => box.value), true),
  selectNone: () => tick([...ids], false),
};

byId("rows").addEventListener("change", ({ target }) => tick([target.value], target.checked));
on("input", ({ target }) => {
  if (target.id !== "comment" || !isListed()) return;
  comment = target.value;
  save();
});
