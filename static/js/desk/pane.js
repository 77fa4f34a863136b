// The right-hand side: what is open, and the address that names it.

import { byId, emit, on, root } from "./page.js";
import { serialized } from "./requests.js";

const SELECTION = ["view", "q", "kind", "agent", "team", "after"];
const pane = byId("pane");
let visit = 0;
let shown = new URL(location); // the address before Back or Forward changes it
let keptScroll = 0;
let overflowObserver;

export let drawnAt = 0;

export const content = () => pane.firstElementChild;
export const isBusy = () => pane.matches("[aria-busy]");
export const isSending = () => pane.matches("[data-sending]");
export const hasForm = () => Boolean(byId("response"));
export const subject = () => (content().dataset.id ? content().dataset : null);

/** The part of the address that says which rows the queue shows. */
export function selection({ search } = location) {
  return new URLSearchParams([...new URLSearchParams(search)].filter(([name]) => SELECTION.includes(name)));
}

export function dropFromAddress(name) {
  shown = new URL(location);
  shown.searchParams.delete(name);
  history.replaceState(null, "", shown);
}

export function select(wanted) {
  const others = [...new URLSearchParams(location.search)].filter(([name]) => !SELECTION.includes(name));
  history.replaceState(null, "", address(location.pathname, [...wanted, ...others]));
  shown = new URL(location);
}

export function open(path, extra = []) {
  if (isSending()) return;
  const next = address(path, [...selection(), ...extra]);
  if (next !== location.pathname + location.search) history.pushState(null, "", next);
  load();
}

/** Like `open`, but Back does not return to what it replaces. */
export function replace(path, extra) {
  if (isSending()) return;
  history.replaceState(null, "", address(path, [...selection(), ...extra]));
  load();
}

export const close = () => open(root);

export function reopen() {
  if (!isSending()) load(pane.querySelector(".reading")?.scrollTop);
}

export function begin() {
  pane.removeAttribute("aria-busy");
  pane.removeAttribute("data-sending");
  const reading = pane.querySelector(".reading");
  if (reading) reading.scrollTop = keptScroll; // which also lays the pane out
  watchOverflow(reading);
  updateTitle();
  emit("desk:opened");
  drawnAt = performance.now();
}

/** Never a button: a key that is still down must find nothing to press. */
export const focus = () => (pane.querySelector(".reading") ?? pane).focus({ preventScroll: true });

/** Says that what a key would act on has changed. Not at once, so that one step and the next count as one. */
export const announce = () => queueMicrotask(() => emit("desk:changed"));

export function setSending(isNow) {
  if (isNow === isSending()) return;
  pane.toggleAttribute("data-sending", isNow);
  pane.ariaBusy = isNow ? "true" : null;
  announce();
}

/** What is open is about to be replaced, so nothing may act on it. */
export function markLoading() {
  visit += 1;
  pane.removeAttribute("data-sending");
  pane.setAttribute("aria-busy", "true");
  emit("desk:opening");
  announce();
}

export function updateTitle() {
  const waiting = Number(byId("tabs").dataset.waiting);
  document.title = `${waiting ? `(${waiting}) ` : ""}${content().dataset.title} · hitl`;
}

export function scrollDown() {
  const reading = pane.querySelector(".reading");
  reading.scrollBy({ top: reading.clientHeight * 0.85 });
}

function address(path, pairs) {
  const query = new URLSearchParams(pairs).toString();
  return query ? `${path}?${query}` : path;
}

function load(scroll = 0) {
  keptScroll = scroll;
  shown = new URL(location);
  markLoading();
  fetchPane();
}

const fetchPane = serialized(() => {
  const thisVisit = visit;
  return {
    url: location.pathname + location.search,
    target: pane,
    swap: "innerHTML",
    isWanted: () => visit === thisVisit,
    failed(message) {
      pane.replaceChildren(byId("pane-failed").content.cloneNode(true));
      pane.querySelector("[data-message]").textContent = message;
      begin();
    },
  };
});

/** Offers "More below" for as long as some of what would run is scrolled out of view. */
function watchOverflow(reading) {
  overflowObserver?.disconnect();
  const [end, button] = [byId("end-of-ask"), byId("more-below")];
  if (!end || !button) return;
  overflowObserver = new IntersectionObserver((entries) => (button.hidden = entries.at(-1).isIntersecting), {
    root: reading,
    rootMargin: "100000000px 0px 24px",
  });
  overflowObserver.observe(end);
}

// In the same task as the swap, so that no key press finds a pane without its draft.
pane.addEventListener("htmx:afterSettle", (event) => event.target === pane && begin());

on("click", (event) => {
  const link = event.target.closest("a[data-pane]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  open(link.pathname);
});

addEventListener("popstate", () => {
  if (isSending()) history.pushState(null, "", shown); // the reply needs its pane, to say how it went
  else if (selection().toString() === selection(shown).toString()) load();
  else location.reload();
});
