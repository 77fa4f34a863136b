// The right-hand side: what is open, and the address that names it.

import { byId, emit, on, root } from "./page.js";
import { line } from "./requests.js";

const SELECTION = ["view", "q", "kind", "agent", "team", "after"];
const pane = byId("pane");
let visit = 0;
let shownSelection = selection().toString();
let keptScroll = 0;
let edge;

export const content = () => pane.firstElementChild;
export const isBusy = () => pane.matches("[aria-busy]");
export const subject = () => (content().dataset.id ? content().dataset : null);

/** The part of the address that says which rows the queue shows. */
export function selection() {
  return new URLSearchParams([...new URLSearchParams(location.search)].filter(([name]) => SELECTION.includes(name)));
}

export function select(wanted) {
  const others = [...new URLSearchParams(location.search)].filter(([name]) => !SELECTION.includes(name));
  history.replaceState(null, "", address(location.pathname, [...wanted, ...others]));
  shownSelection = selection().toString();
}

export function open(path, extra = []) {
  if (pane.matches("[data-sending]")) return;
  const next = address(path, [...selection(), ...extra]);
  if (next !== location.pathname + location.search) history.pushState(null, "", next);
  load();
}

export const close = () => open(root);

export function reopen() {
  load(pane.querySelector(".reading")?.scrollTop);
}

export function begin() {
  pane.removeAttribute("aria-busy");
  const reading = pane.querySelector(".reading");
  if (reading) {
    reading.scrollTop = keptScroll;
    // Never a button: a key that is still down must find nothing to press.
    if (!document.activeElement.closest("#filters, dialog")) reading.focus({ preventScroll: true });
  }
  watchTheEdge(reading);
  entitle();
  emit("desk:opened");
}

export function entitle() {
  const waiting = Number(byId("tabs").dataset.waiting);
  document.title = `${waiting ? `(${waiting}) ` : ""}${content().dataset.title} · hitl`;
}

export function readOn() {
  const reading = pane.querySelector(".reading");
  reading.scrollBy({ top: reading.clientHeight * 0.85 });
}

function address(path, pairs) {
  const query = new URLSearchParams(pairs).toString();
  return query ? `${path}?${query}` : path;
}

function load(scroll = 0) {
  visit += 1;
  keptScroll = scroll;
  pane.setAttribute("aria-busy", "true");
  emit("desk:opening");
  fetchPane();
}

const fetchPane = line(() => {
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

/** Offers "More below" for as long as some of what would run is out of sight. */
function watchTheEdge(reading) {
  edge?.disconnect();
  const [end, button] = [byId("end-of-ask"), byId("more-below")];
  if (!end || !button) return;
  edge = new IntersectionObserver((entries) => (button.hidden = entries.at(-1).isIntersecting), {
    root: reading,
    rootMargin: "100000000px 0px 24px",
  });
  edge.observe(end);
}

// In the same task as the swap, so that no key press finds a pane without its draft.
pane.addEventListener("htmx:afterSettle", (event) => event.target === pane && begin());

on("click", (event) => {
  const link = event.target.closest("a[data-pane]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  open(link.pathname);
});

addEventListener("popstate", () => (selection().toString() === shownSelection ? load() : location.reload()));
