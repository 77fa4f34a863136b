// When no reply comes, asks the server whether what was sent is recorded, before the page says either.

import { byId, complain, toast } from "./page.js";
import * as pane from "./pane.js";
import { line } from "./requests.js";

const RETRY_MS = 2000;

// It outlasts a "no", since the request may only be slow: any news has it asked again.
let doubt = null;

export const concerns = (opened) => doubt?.opened === opened;
export const forget = () => (doubt = null);

export function findOut(sent, cause, onRecorded) {
  doubt = { ...sent, cause, onRecorded };
  complain("No reply came. Finding out what was recorded…");
  check();
}

export const check = line(() => {
  const asked = doubt;
  if (!asked) return null;
  const { url, values, position = 0, opened, cause } = asked;
  const say = (words) => opened.isConnected && complain(`${cause} ${words}`);
  return {
    verb: "POST",
    url: `${url}recorded/`,
    values: { ...values, position },
    target: byId("desk"),
    swap: "none",
    isWanted: () => doubt === asked,
    after(answer) {
      pane.setSending(false);
      const { recorded } = JSON.parse(answer.responseText);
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
