// Keeps the list up to date without ever moving a row under the pointer.

import { byId, emit, on } from "./page.js";
import * as pane from "./pane.js";
import { serialized } from "./requests.js";
import * as socket from "./socket.js";

const FADE_MS = 4000;
const AFTER_TOUCH_MS = 2500;
const RETRY_MS = 2000;
const MOST_NAMED = 120; // what fits in an address

const list = byId("list");
const rows = byId("rows");
const held = new Map(); // arrivals that are waiting for a safe moment, by key
let order = [...rows.children].map(keyOf);
let listed = pane.selection().toString();
let fetches = 0; // how many have begun
let usesTouch = false;
let touchedAt = 0;
let timer;
let turning = 0; // the direction in which a page is being turned
const earlierPages = [];

function keyOf(row) {
  return row.dataset.key;
}

const linkOf = (row) => row.querySelector("a");
const titleOf = (row) => row.querySelector(".row-title").textContent;
const isHeading = (row) => row.matches(".heading");
const isGone = (row) => row.matches(".gone");

export const openRow = () => [...rows.children].find((row) => linkOf(row).pathname === location.pathname);

export function markOpen() {
  rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const row = openRow();
  if (row) linkOf(row).setAttribute("aria-current", "true");
}

/** Opens the row below (1) or above (-1), on the next or the previous page if this one has no more. */
export function step(direction) {
  if (turning) return;
  if (!openFirst(beyond(openRow(), direction))) turnPage(direction);
}

function beyond(from, direction) {
  const all = direction > 0 ? [...rows.children] : [...rows.children].reverse();
  return all.slice(all.indexOf(from) + 1).filter((row) => !isHeading(row) && !isGone(row));
}

function turnPage(direction) {
  const wanted = pane.selection();
  const next = list.querySelector("[rel=next]");
  if (direction > 0 ? !next : !wanted.has("after")) return;
  // A cursor only leads forward, so going back retraces the way here, or else starts again.
  if (direction > 0) earlierPages.push(wanted.get("after"));
  const after = direction > 0 ? new URL(next.href).searchParams.get("after") : earlierPages.pop();
  if (after) wanted.set("after", after);
  else wanted.delete("after");
  pane.select(wanted);
  pane.markLoading();
  turning = direction;
  refresh();
}

function finishTurning(hasTurned) {
  if (turning && !(hasTurned && openFirst(beyond(null, turning)))) pane.reopen();
}

/** After a decision: opens the next row that awaits this person. False if there is none. */
export function advance() {
  const from = openRow();
  from?.removeAttribute("data-awaits-me");
  const awaiting = () => {
    const all = [...rows.children];
    const here = all.indexOf(from) + 1;
    return [...all.slice(here), ...all.slice(0, here)].filter((row) => row.matches("[data-awaits-me]:not(.gone)"));
  };
  if (!awaiting().length && held.size) showArrivals();
  return openFirst(awaiting());
}

function openFirst([row]) {
  if (!row) return false;
  pane.open(linkOf(row).pathname);
  row.scrollIntoView({ block: "nearest" });
  return true;
}

export const showArrivals = () => arrange({ now: true });

/** The query that asks for `wanted`, and names the rows that need not be drawn again. */
function queryFor(wanted) {
  const known = [...rows.querySelectorAll(".row:not(.gone)"), ...held.values()].slice(0, MOST_NAMED);
  const shown = wanted === listed ? known.map((row) => `${keyOf(row)}.${row.dataset.version}`).join("_") : "";
  return `${wanted}&rights=${rows.dataset.rights}&shown=${shown}`;
}

/** Fetches the list, and then has the socket keep it up to date. */
export const refresh = serialized(() => {
  const wanted = pane.selection().toString();
  fetches += 1;
  return {
    url: `${list.dataset.url}?${queryFor(wanted)}`,
    target: list,
    swap: "none",
    isWanted: () => wanted === pane.selection().toString(),
    after(reply) {
      applyUpdate(reply.responseText, wanted);
      socket.send({ follow: fetches, query: queryFor(wanted) });
    },
    failed() {
      finishTurning(false);
      if (byId("offline").hidden) setTimeout(refresh, RETRY_MS);
    },
  };
});

/** An update that follows an earlier fetch may be older than the latest one, whose own updates catch up. */
export function receive(update, follows) {
  if (follows === fetches) applyUpdate(update, listed);
}

function applyUpdate(html, wanted) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  const isNewList = wanted !== listed;
  if (isNewList) {
    listed = wanted;
    held.clear();
    rows.replaceChildren();
    list.scrollTop = 0;
  }
  const hadMore = Boolean(list.querySelector("[rel=next]"));
  const wereWaiting = Number(byId("tabs").dataset.waiting);
  const lastKnown = order.at(-1);
  const shown = new Map([...rows.children].map((row) => [keyOf(row), row]));
  const incoming = [...fresh.getElementById("rows").children];
  order = incoming.map(keyOf);
  rows.dataset.rights = fresh.getElementById("rows").dataset.rights;

  const arrivals = incoming.filter((row) => row.firstChild && !shown.has(keyOf(row)) && !held.has(keyOf(row)));
  for (const row of [...incoming, ...fresh.getElementById("departed").children]) {
    if (!row.firstChild) continue; // unchanged
    if (shown.has(keyOf(row))) redraw(shown.get(keyOf(row)), row);
    else held.set(keyOf(row), row);
  }
  for (const key of held.keys()) if (!order.includes(key)) held.delete(key);
  for (const [key, row] of shown) {
    if (order.includes(key)) row.classList.remove("gone");
    else if (!isGone(row)) fade(row);
  }
  updateTabsAndFooter(fresh);
  updateStops(fresh.getElementById("stops"));
  arrange({ now: isNewList });
  emit("desk:rows");
  finishTurning(isNewList);

  // A row that merely moved up from the next page has not arrived, and neither has one in the history.
  const movedUp = (row) => hadMore && Number(byId("tabs").dataset.waiting) <= wereWaiting && !isAbove(row, lastKnown);
  const mine = arrivals.filter((row) => row.matches("[data-awaits-me]") && !movedUp(row));
  if (mine.length && !isNewList) emit("desk:arrived", mine.map(titleOf));
}

const isAbove = (row, key) => order.indexOf(keyOf(row)) < order.indexOf(key);

/** Updates a row in place, keeping its tick and the focus. */
function redraw(row, fresh) {
  row.className = fresh.className;
  row.dataset.version = fresh.dataset.version;
  row.toggleAttribute("data-awaits-me", fresh.hasAttribute("data-awaits-me"));
  linkOf(row).replaceChildren(...linkOf(fresh).childNodes);
  const [box, freshBox] = [row, fresh].map((one) => one.querySelector(".row-select"));
  if (!freshBox) box?.remove();
  else if (!box) row.prepend(freshBox);
}

function fade(row) {
  row.classList.add("gone");
  row.dataset.goneAt = performance.now();
}

function updateTabsAndFooter(fresh) {
  byId("tabs").dataset.waiting = fresh.getElementById("tabs").dataset.waiting;
  for (const tab of byId("tabs").children) {
    tab.href = fresh.getElementById(tab.id).getAttribute("href");
    tab.lastElementChild.textContent = fresh.getElementById(tab.id).lastElementChild.textContent;
  }
  const foot = fresh.getElementById("list-foot");
  if (!foot.isEqualNode(byId("list-foot"))) byId("list-foot").replaceWith(foot);
}

/** Only when they differ, since a screen reader announces each change. */
function updateStops(fresh) {
  if (!fresh.isEqualNode(byId("stops"))) byId("stops").replaceChildren(...fresh.childNodes);
}

function isSafe() {
  // After a tap, `:hover` stays on although the finger has gone.
  return usesTouch ? performance.now() - touchedAt > AFTER_TOUCH_MS : !rows.matches(":hover");
}

function arrange({ now = false } = {}) {
  const mayMove = now || isSafe();
  const inPlace = new Map([...rows.children].map((row) => [keyOf(row), row]));
  if (mayMove) {
    const hasFaded = (row) => performance.now() - row.dataset.goneAt > FADE_MS && row !== openRow();
    for (const row of rows.querySelectorAll(".gone")) if (hasFaded(row)) row.remove();
    let cursor = rows.firstElementChild;
    for (const row of order.map((key) => inPlace.get(key) ?? held.get(key)).filter(Boolean)) {
      while (cursor && isGone(cursor)) cursor = cursor.nextElementSibling;
      if (row === cursor) cursor = cursor.nextElementSibling;
      else rows.insertBefore(row, cursor);
    }
    held.clear();
  } else {
    // What belongs below every row that is shown moves nothing.
    for (const key of order.slice(order.findLastIndex((one) => inPlace.has(one)) + 1)) {
      if (held.has(key)) rows.append(held.get(key));
      held.delete(key);
    }
  }
  offerHeld();
  markOpen();
  emit("desk:drawn");
  clearTimeout(timer);
  if (held.size || rows.querySelector(".gone")) timer = setTimeout(arrange, 1000);
}

function offerHeld() {
  const [first, ...others] = [...held.values()].filter((row) => !isHeading(row));
  byId("arrivals").hidden = !first;
  if (first) byId("arrivals").textContent = `${others.length ? `${others.length + 1} new` : "New"}: ${titleOf(first)}`;
}

rows.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && setTimeout(arrange, 150));
for (const type of ["touchstart", "touchmove", "touchend"]) {
  list.addEventListener(type, () => (touchedAt = performance.now()), { passive: true });
}
for (const type of ["pointerdown", "pointermove"]) {
  list.addEventListener(type, (event) => (usesTouch = event.pointerType === "touch"));
}
on("desk:opening", () => {
  turning = 0;
  markOpen();
});
