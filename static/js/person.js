// Runs on every page, the admin's too, so that what one person typed is never left for the next.

import { person, store } from "./desk/store.js";
import * as push from "./push.js";

const tabs = new BroadcastChannel(store.prefix);

/** Removes the drafts of everyone but `kept`, and tells the other tabs who is now signed in. */
function switchPerson(kept) {
  removeDrafts(kept);
  tabs.postMessage(kept);
}

function removeDrafts(kept) {
  store.removeWhere((owner, name) => owner !== kept && name === "draft");
  store.removeWhere((owner) => owner !== kept, "sessionStorage");
}

tabs.onmessage = ({ data: signedIn }) => {
  if (signedIn === person) return;
  removeDrafts(signedIn);
  if (!document.getElementById("desk")) return;
  document.body.hidden = true;
  location.reload();
};

// A page that nobody is signed in to keeps the drafts, since the sign-in may only have expired.
if (person) switchPerson(person);
push.endIfLeft();
document.addEventListener("submit", ({ target }) => {
  if (!target.matches("#logout-form")) return;
  switchPerson(null);
  push.leave();
});
