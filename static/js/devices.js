// The Notifications page: says what this browser can do, and makes it one of the person's devices.

import { store } from "./desk/store.js";
import * as push from "./push.js";

const SYSTEMS = { iPhone: /iPhone/, iPad: /iPad/, Android: /Android/, Windows: /Windows/, Mac: /Macintosh/, ChromeOS: /CrOS/, Linux: /Linux/ };
const BROWSERS = { Edge: /Edg/, Firefox: /Firefox|FxiOS/, Chrome: /Chrome|CriOS/, Safari: /Safari/ };

const [panel, form, failure, atDesk] = ["this-browser", "add-device", "push-failed", "at-desk"].map((id) => document.getElementById(id));
const button = form.querySelector("button");

async function state() {
  if (!isSecureContext) return "insecure";
  // Only Safari has `standalone`, and on a phone or tablet it offers push only to an installed app.
  if (!push.isSupported && navigator.standalone === false && navigator.maxTouchPoints) return "install";
  if (window.Notification?.permission === "denied") return "denied";
  if (!push.isSupported) return "unsupported";
  return "known" in panel.dataset && (await push.subscription()) ? "on" : "off";
}

async function show() {
  const now = await state();
  for (const part of panel.querySelectorAll("[data-when]")) part.hidden = !part.dataset.when.split(" ").includes(now);
  if (now === "on") store.set("notify", null); // or an open desk would tell them a second time
  atDesk.closest("div").hidden ||= !window.Notification;
  atDesk.checked = window.Notification?.permission === "granted" && Boolean(store.get("notify"));
}

async function serverKey() {
  const headers = { "X-CSRFToken": form.elements.csrfmiddlewaretoken.value };
  const reply = await fetch(form.dataset.keyUrl, { method: "POST", headers, redirect: "manual" });
  if (!reply.ok) throw new Error("The server did not give its key. Reload this page, and try again.");
  return (await reply.json()).key;
}

async function turnOn() {
  // First, while the browser still counts this as the person's own gesture.
  if ((await Notification.requestPermission()) !== "granted") throw new Error("The browser was not given permission.");
  const key = await serverKey();
  const { endpoint, keys } = await push.subscribe(key);
  for (const [name, value] of Object.entries({ endpoint, p256dh: keys.p256dh, auth: keys.auth, server_key: key })) {
    form.elements[name].value = value;
  }
  form.submit();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = failure.hidden = true;
  try {
    await turnOn();
  } catch (error) {
    failure.textContent = `Notifications could not be turned on. ${error.message}`;
    button.disabled = failure.hidden = false;
    await show();
  }
});

atDesk.addEventListener("change", async () => {
  const isOn = atDesk.checked && (await Notification.requestPermission()) === "granted";
  store.set("notify", isOn || null);
  await show();
});

const named = (patterns) => Object.keys(patterns).find((name) => patterns[name].test(navigator.userAgent));
form.elements.name.value ||= [named(BROWSERS), named(SYSTEMS)].filter(Boolean).join(" on ");

if (!("known" in panel.dataset)) push.end(); // it was removed, perhaps from another device
show();
