// Says what has arrived: to a screen reader always, and on the desktop if asked to.

import { byId, toast } from "./page.js";
import { store } from "./store.js";

const button = document.querySelector("[data-command=notify]");
const isOn = () => "Notification" in window && Notification.permission === "granted" && Boolean(store.get("notify"));

export async function toggle() {
  if (isOn()) store.set("notify", null);
  else if ((await Notification.requestPermission()) === "granted") store.set("notify", true);
  else toast("The browser does not allow this site to show notifications.");
  button.setAttribute("aria-pressed", isOn());
}

export function announce([first, ...others]) {
  const words = others.length ? `${first}, and ${others.length} more` : first;
  byId("announcer").textContent = `New: ${words}`;
  setTimeout(() => byId("announcer").replaceChildren(), 3000);
  if (!isOn() || document.hasFocus()) return;
  // One tag, so that several tabs and a burst of arrivals make one notification.
  new Notification("Waiting for you", { body: words, tag: "hitl", renotify: true }).onclick = () => window.focus();
}

button.hidden = !("Notification" in window);
button.setAttribute("aria-pressed", isOn());
