// Keeps the open action's status and timeline live. What a person is reading or typing is never replaced.

import * as drafts from "./drafts.js";
import * as editing from "./editing.js";
import * as granting from "./granting.js";
import * as lostReply from "./lost-reply.js";
import { byId, isResponse, on } from "./page.js";
import * as pane from "./pane.js";
import { serialized } from "./requests.js";

const RETRY_MS = 1000;

export const refresh = serialized(() => {
  const opened = pane.content();
  if (!opened.dataset.activityUrl) return null;
  const later = () => void setTimeout(() => opened.isConnected && refresh(), RETRY_MS);
  if (pane.isBusy()) return later();
  const query = new URLSearchParams({ seen: byId("subject-status").dataset.seen });
  const before = byId("timeline")?.dataset.before;
  if (before) query.set("before", before);
  return {
    url: `${opened.dataset.activityUrl}?${query}`,
    target: opened,
    swap: "none",
    isWanted: () => opened.isConnected,
    // While a decision is on its way, the change may be that very decision.
    after: () => (pane.isBusy() ? later() : compare(opened)),
    failed(_, status) {
      if (status === 404) markOutdated("This is no longer routed to you.");
      else if (byId("offline").hidden) setTimeout(refresh, RETRY_MS);
    },
  };
});

/** As `refresh`, but it leaves an earlier part of the timeline. */
export function showLatest() {
  byId("timeline")?.removeAttribute("data-before");
  pane.dropFromAddress("before");
  return refresh();
}

function compare(opened) {
  const now = byId("subject-status").dataset;
  const hasMovedOn = now.phase !== opened.dataset.phase || now.revision !== opened.dataset.revision;
  if (lostReply.concerns(opened)) {
    if (hasMovedOn) markOutdated("This has changed.");
    lostReply.check();
  } else if (now.phase !== opened.dataset.phase) {
    const isInForm = isResponse(document.activeElement.form) || granting.isOpen();
    const isInUse = editing.hasDraft() || !getSelection().isCollapsed || isInForm;
    if (isInUse) markOutdated(editing.hasDraft() ? "Your draft was not sent." : "This has changed.");
    else pane.reopen();
  } else if (hasMovedOn) {
    markOutdated("Someone has edited this since you opened it.");
  }
}

function markOutdated(why) {
  granting.close();
  byId("outdated").firstElementChild.textContent = why;
  byId("outdated").hidden = false;
  for (const button of pane.content().querySelectorAll(".verdicts button")) button.disabled = true;
  pane.announce();
}

export function showViewers(id, names) {
  if (!id || id !== pane.subject()?.id) return;
  byId("viewers").hidden = !names.length;
  const who = new Intl.ListFormat("en").format(names);
  byId("viewers").lastElementChild.textContent = `${who} ${names.length > 1 ? "are" : "is"} also here`;
}

on("desk:assigned", refresh);

// Another tab may have sent the draft, and this one hears of the decision before that tab removes it.
drafts.onChangedElsewhere((id) => id === pane.subject()?.id && !byId("outdated").hidden && refresh());
