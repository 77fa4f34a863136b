// Shows pushes, and opens what they are about. It has no `fetch` listener, so it caches nothing.

const { scope } = registration;
const SUBJECT = /^(actions|runs)\/[0-9a-f-]{36}\/$/;
const ANSWER_MS = 300; // a tab that the browser has frozen never answers
const UNREADABLE = { title: "Approvals", body: "Something may be waiting for you.", path: "", count: 1, topic: "hitl-waiting" };

let showing = Promise.resolve();

addEventListener("install", () => skipWaiting());

addEventListener("push", (event) => {
  // One at a time, since each counts those before it.
  showing = showing.catch(() => {}).then(() => show(read(event.data)));
  event.waitUntil(showing);
});

addEventListener("notificationclick", (event) => {
  event.notification.close();
  const path = event.notification.data?.path;
  event.waitUntil(open(scope + (SUBJECT.test(path) ? path : "")));
});

/** Browsers end a subscription whose pushes show nothing. */
function read(data) {
  try {
    return { ...UNREADABLE, ...data.json() };
  } catch {
    return UNREADABLE;
  }
}

async function show({ title, body, path, count, topic }) {
  const tag = `${scope}${topic}`;
  const [replaced] = await registration.getNotifications({ tag });
  const earlier = replaced?.data?.count ?? 0;
  await registration.showNotification(title, {
    body: earlier ? `${body}\nand ${earlier} before this` : body,
    tag,
    renotify: true,
    silent: (await windows()).some((one) => one.focused) || null,
    icon: `${scope}static/img/icon-192.png`,
    badge: `${scope}static/img/badge-96.png`,
    data: { path, count: count + earlier },
  });
}

/** Never navigates a window, which would lose whatever is being typed in it. */
async function open(url) {
  const all = await windows();
  const there = all.find((one) => one.url.split(/[?#]/)[0] === url);
  if (there) return there.focus();
  const answers = await Promise.all(all.map(isIdleDesk));
  const desk = all[answers.indexOf(true)];
  if (!desk) return clients.openWindow(url);
  desk.postMessage({ open: new URL(url).pathname });
  return desk.focus();
}

/** The one that was focused last comes first. */
async function windows() {
  const all = await clients.matchAll({ type: "window", includeUncontrolled: true });
  return all.filter((one) => one.url.startsWith(scope));
}

function isIdleDesk(client) {
  const { port1, port2 } = new MessageChannel();
  client.postMessage({ ask: "idle" }, [port2]);
  return new Promise((resolve) => {
    port1.onmessage = ({ data }) => resolve(data);
    setTimeout(resolve, ANSWER_MS, false);
  });
}
