// Says what has arrived, and opens what a tapped notification is about.

import { byId, on } from "./page.js";
import * as pane from "./pane.js";
import { store } from "./store.js";

let hasTyped = false;

/** The Notifications page offers this only to a browser that is not sent pushes. */
const isOn = () => "Notification" in window && Notification.permission === "granted" && Boolean(store.get("notify"));
const isIdle = () => !hasTyped && !pane.isSending() && !document.querySelector("dialog[open]");

/** To a screen reader always, and on the desktop if asked to. */
export function announce([first, ...others]) {
  const words = others.length ? `${first}, and ${others.length} more` : first;
  byId("announcer").textContent = `New: ${words}`;
  setTimeout(() => byId("announcer").replaceChildren(), 3000);
  if (!isOn() || document.hasFocus()) return;
  // One tag, so that several tabs and a burst of arrivals make one notification.
  new Notification("Waiting for you", { body: words, tag: "hitl", renotify: true }).onclick = () => window.focus();
}

byId("pane").addEventListener("input", () => (hasTyped = true));
on("desk:opened", () => (hasTyped = false));

// If this desk is in use, the service worker opens another.
navigator.serviceWorker?.addEventListener("message", ({ data, ports }) => {
  if (data.ask === "idle") ports[0].postMessage(isIdle());
  else if (data.open && isIdle()) pane.open(data.open);
});
