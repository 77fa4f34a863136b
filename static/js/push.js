// This browser's push subscription, which is one person's at a time.
//
// The server removes the device when its owner signs out, or someone else signs in. Ending it here as well
// stops what the push service still holds, and clears what is on the screen.

import { person, root, store } from "./desk/store.js";

const LEFT = "left";

export const isSupported = "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;

/** Not one that another application on this host has registered for a wider scope. */
async function registration() {
  const found = isSupported ? await navigator.serviceWorker.getRegistration(root) : null;
  return found && new URL(found.scope).pathname === root ? found : null;
}

export const subscription = async () => (await registration())?.pushManager.getSubscription();

/** Always a new one, so that nothing meant for an earlier person or made with an earlier key arrives. */
export async function subscribe(applicationServerKey) {
  await end();
  const registered = await navigator.serviceWorker.register(`${root}service-worker.js`);
  await activated(registered.installing ?? registered.waiting ?? registered.active);
  const made = await registered.pushManager.subscribe({ userVisibleOnly: true, applicationServerKey });
  store.set("push", true);
  return made.toJSON();
}

export async function end() {
  const registered = await registration();
  if (!registered) return;
  await (await registered.pushManager.getSubscription())?.unsubscribe();
  for (const shown of await registered.getNotifications()) shown.close();
}

/** The next page ends it, since this one is about to go. */
export function leave() {
  if (store.get("push")) store.set("push", LEFT);
}

/** A sign-in that has only expired ends nothing: a tap then leads through signing in. */
export async function endIfLeft() {
  let isOver = false;
  store.removeWhere((owner, name, read) => {
    const hasLeft = name === "push" && (read() === LEFT || Boolean(person && owner !== person));
    isOver ||= hasLeft;
    return hasLeft;
  });
  if (isOver) await end();
}

function activated(worker) {
  return new Promise((resolve, reject) => {
    worker.onstatechange = () => {
      if (worker.state === "activated") resolve();
      if (worker.state === "redundant") reject(new Error("The service worker did not start."));
    };
    worker.onstatechange();
  });
}
