// Wires the desk together. Each module owns one part of the page, and they meet here.

import * as bulk from "./bulk.js";
import * as editing from "./editing.js";
import * as granting from "./granting.js";
import * as keys from "./keys.js";
import * as lostReply from "./lost-reply.js";
import * as notifications from "./notifications.js";
import * as pane from "./pane.js";
import * as queue from "./queue.js";
import * as responding from "./responding.js";
import * as socket from "./socket.js";
import * as watching from "./watching.js";
import { byId, on } from "./page.js";
import "./clock.js";

// What `data-command` on a button does.
const commands = {
  ...editing.commands,
  ...bulk.commands,
  ...granting.commands,
  close: pane.close,
  filter(button) {
    byId("more-filters").hidden = !byId("more-filters").hidden;
    button.setAttribute("aria-expanded", !byId("more-filters").hidden);
  },
  help: keys.showHelp,
  scrollDown: pane.scrollDown,
  reopen: pane.reopen,
  showArrivals: queue.showArrivals,
};

on("click", (event) => {
  const button = event.target.closest("[data-command]");
  if (button) commands[button.dataset.command](button);
});

on("desk:opened", () => {
  editing.begin();
  bulk.begin();
  responding.begin();
  queue.markOpen();
  socket.watch(pane.subject());
  keys.begin();
});

on("desk:arrived", ({ detail: titles }) => notifications.announce(titles));
on("desk:rows", pane.updateTitle);
on("desk:drawn", bulk.show);

pane.begin();
socket.connect({
  onQueue() {
    queue.refresh();
    lostReply.check();
    if (pane.subject()?.noun === "run") watching.refresh();
  },
  onUpdate(update, follows) {
    queue.receive(update, follows);
    lostReply.check();
  },
  onChanged: watching.refresh,
  onViewers: watching.showViewers,
});
