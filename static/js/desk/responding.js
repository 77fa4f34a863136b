// Sends a decision, and makes sure that only a deliberate press does.

import * as bulk from "./bulk.js";
import * as editing from "./editing.js";
import { byId, isResponse, on, toast } from "./page.js";
import * as pane from "./pane.js";
import * as queue from "./queue.js";
import { line } from "./requests.js";
import * as watching from "./watching.js";

const DOUBLE_CLICK_MS = 500;
const PROMPTS = {
  reject: "Why? Ctrl+Enter rejects",
  changes: "What should change? Ctrl+Enter sends",
  comment: "Ctrl+Enter posts to the thread",
};

let pending = null;
let hasJustAdvanced = false;

export const button = (intent) => pane.content().querySelector(`button[name=intent][value=${intent}]:enabled`);

export function begin() {
  if (pane.content().matches("[data-report]")) bulk.selectEvery(false);
  // The second half of a double click or tap must not land on a button that has just come under it:
  // the next action's, or on a phone, one that has taken the place of the list.
  if (!hasJustAdvanced && byId("list").offsetParent) return;
  hasJustAdvanced = false;
  const opened = pane.content();
  opened.classList.add("just-opened");
  setTimeout(() => opened.classList.remove("just-opened"), DOUBLE_CLICK_MS);
}

/** Goes to the comment, where Ctrl+Enter will then press this button. */
export function write(intent) {
  if (!button(intent)) return;
  pane.content().querySelector(".intended")?.classList.remove("intended");
  button(intent).classList.add("intended");
  byId("comment").placeholder = PROMPTS[intent];
  byId("comment").focus();
}

export const intended = () => pane.content().querySelector(".intended:enabled");

function submit(form, pressed) {
  if (pane.isBusy() || !pressed) return;
  const intent = pressed.value;
  if (intent === "changes" && !byId("comment").value.trim()) {
    write(intent);
    complain("Say what should change, in the comment.");
    return;
  }
  editing.stopChecking();
  const values = { ...editing.values(), intent };
  pending = { intent, values, url: form.getAttribute("action"), opened: pane.content() };
  setSending(true);
  send();
}

function setSending(isSending) {
  byId("pane").toggleAttribute("data-sending", isSending);
  byId("pane").ariaBusy = isSending ? "true" : null;
}

const send = line(() => {
  const { intent, url, values, opened } = pending;
  const isBulk = opened.matches("[data-bulk]");
  return {
    verb: "POST",
    url,
    values,
    target: isBulk ? byId("pane") : byId("feedback"),
    swap: "innerHTML",
    isWanted() {
      byId("pane").removeAttribute("data-sending");
      return opened.isConnected;
    },
    before() {
      setSending(false);
      if (intent !== "comment") editing.clearNotes();
    },
    after(answer) {
      if (isBulk) queue.refresh();
      else if (answer.status !== 204) refused();
      else if (intent === "comment") commented(values.comment[0]);
      else settled(opened.dataset.id, JSON.parse(answer.getResponseHeader("HX-Trigger"))["desk:settled"].message);
    },
    failed(message, status) {
      setSending(false);
      const isUnsure = !status || status >= 500;
      complain(isUnsure ? `${message} This may not have been recorded. Your draft is kept, so try again.` : message);
    },
  };
});

function complain(message) {
  const notice = Object.assign(document.createElement("p"), { className: "notice error", textContent: message });
  byId("feedback").replaceChildren(notice);
}

function refused() {
  editing.markErrors()?.focus();
  watching.refresh();
}

async function commented(text) {
  if (byId("comment").value === text) byId("comment").value = "";
  byId("feedback").querySelector(".error")?.remove();
  editing.saveDraft();
  await watching.refresh();
  byId("thread")?.querySelector("li:last-child").scrollIntoView({ block: "nearest" });
}

function settled(id, message) {
  editing.forgetDraft(id);
  toast(message);
  hasJustAdvanced = true;
  if (!queue.advance()) pane.reopen();
  queue.refresh();
}

on("submit", (event) => {
  if (!isResponse(event.target)) return;
  event.preventDefault();
  submit(event.target, event.submitter);
});

on("click", (event) => event.detail > 1 && event.target.closest("[name=intent]") && event.preventDefault());
