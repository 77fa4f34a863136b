// The WebSocket that brings the queue's rows and reports other changes.
// After any break it reconnects, and has everything fetched again.

import { byId, on, root } from "./page.js";

const HEARTBEAT_MS = 30_000;
const ANSWER_WITHIN_MS = 10_000;
const LONGEST_PAUSE_MS = 4000;

let socket;
let listeners;
let watched = {};
let failures = 0;
let answerTimer;
let retry;

export function connect(given = listeners) {
  listeners = given;
  clearTimeout(retry);
  socket = new WebSocket(`${location.protocol.replace("http", "ws")}//${location.host}${root}live/`);
  expectAnswer();
  socket.onclose = lost;
  socket.onopen = () => {
    failures = 0;
    byId("offline").hidden = true;
    document.body.dataset.live = "";
    heartbeat();
    listeners.onQueue();
  };
  socket.onmessage = ({ data }) => {
    clearTimeout(answerTimer);
    const message = JSON.parse(data);
    if (message.receipt) send({ receipt: message.receipt }); // the server sends no more rows until it has this
    if (message.update) listeners.onUpdate(message.update, message.follow);
    if (message.queue) listeners.onQueue();
    if (message.changed) listeners.onChanged();
    if (message.others) listeners.onViewers(message.id, message.others);
  };
}

export function watch(subject) {
  watched = subject ? { noun: subject.noun, id: subject.id } : {};
  heartbeat();
}

/** False if the socket is not open. */
export function send(message) {
  const isOpen = socket?.readyState === WebSocket.OPEN;
  if (isOpen) socket.send(JSON.stringify(message));
  return isOpen;
}

function heartbeat() {
  if (send(watched)) expectAnswer();
}

// A connection can die without closing, as when a laptop sleeps.
function expectAnswer() {
  clearTimeout(answerTimer);
  answerTimer = setTimeout(lost, ANSWER_WITHIN_MS);
}

function lost() {
  if (!socket) return;
  clearTimeout(answerTimer);
  socket.onclose = socket.onopen = socket.onmessage = null;
  socket.close();
  socket = null;
  byId("offline").hidden = false;
  delete document.body.dataset.live;
  // A browser is not told why a socket was refused. If the sign-in has ended, this request finds out.
  listeners.onQueue();
  retry = setTimeout(connect, Math.min(LONGEST_PAUSE_MS, 500 * 2 ** failures++) * (1 - Math.random() / 3));
}

const wake = () => (socket ? heartbeat() : connect());

setInterval(heartbeat, HEARTBEAT_MS);
addEventListener("offline", lost);
addEventListener("online", wake);
on("visibilitychange", () => document.hidden || wake());
