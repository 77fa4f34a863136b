// When no reply comes, asks the server whether what was sent is recorded, before the page says either.

import { byId, showError, toast } from "./page.js";
import * as pane from "./pane.js";
import { serialized } from "./requests.js";

const RETRY_MS = 2000;

// Kept after a "no", since the request may only be slow: each later update checks again.
let unconfirmed = null;

export const concerns = (opened) => unconfirmed?.opened === opened;
export const forget = () => (unconfirmed = null);

export function investigate(sent, cause, onRecorded) {
  unconfirmed = { ...sent, cause, onRecorded };
  showError("No reply came. Finding out what was recorded…");
  check();
}

export const check = serialized(() => {
  const asked = unconfirmed;
  if (!asked) return null;
  const { url, values, position = 0, opened, cause } = asked;
  const say = (words) => opened.isConnected && showError(`${cause} ${words}`);
  return {
    verb: "POST",
    url: `${url}recorded/`,
    values: { ...values, position },
    target: byId("desk"),
    swap: "none",
    isWanted: () => unconfirmed === asked,
    after(reply) {
      pane.setSending(false);
      const { recorded } = JSON.parse(reply.responseText);
      if (recorded || !opened.isConnected) forget();
      if (recorded) asked.onRecorded();
      else if (opened.isConnected) say("This has not been recorded. What you typed is kept, so you can try again.");
      else toast(`Not recorded: ${opened.dataset.title}`);
    },
    failed(_, status) {
      pane.setSending(false);
      say("It is not known yet whether this was recorded. What you typed is kept.");
      if (!status || status >= 500) setTimeout(check, RETRY_MS);
    },
  };
});
