// The footer's buttons: which one is armed, and sending what it says.

import * as passkeys from "../passkeys.js";
import * as bulk from "./bulk.js";
import * as drafts from "./drafts.js";
import * as editing from "./editing.js";
import * as granting from "./granting.js";
import * as lostReply from "./lost-reply.js";
import { byId, guardAgainstDoubleClick, showError, isResponse, on, toast } from "./page.js";
import * as pane from "./pane.js";
import * as queue from "./queue.js";
import { serialized } from "./requests.js";
import * as watching from "./watching.js";

const PROMPTS = { reject: "Why reject it?", changes: "What should change?" };

let intent = null; // what the comment is being written for, until the focus leaves it
let submission = null;
let hasJustAdvanced = false;

const button = (value) => pane.content().querySelector(`button[name=intent][value=${value}]:enabled`);
export const isVerdict = (element) => element.matches(".verdicts button");
export const isPosting = () => pane.isSending() && submission.values.intent === "comment";

export function begin() {
  intent = null;
  passkeys.warnIfUnusable();
  // The next action's buttons come under the pointer, and so on a phone do any that take the place of the list.
  if (hasJustAdvanced || !byId("list").offsetParent) guardAgainstDoubleClick(pane.content());
  hasJustAdvanced = false;
}

export function armApprove() {
  button("approve")?.focus();
  return document.activeElement === button("approve");
}

/** Goes to the comment, where Ctrl+Enter will then press this button. False if there is no such button. */
export function write(wanted) {
  if (!button(wanted) || !byId("comment")) return false;
  intent = wanted;
  byId("comment").focus();
  return true;
}

/** The button that Ctrl+Enter would press. It follows the focus, and `showArmed` marks the same one. */
export function armed() {
  const focused = document.activeElement;
  if (pane.isBusy()) return null;
  if (isVerdict(focused)) return focused.disabled ? null : focused;
  if (!isResponse(focused.form) || focused.matches("button")) return null;
  if (focused.id !== "comment") return button("approve");
  if (intent && intent !== "comment") return button(intent);
  return focused.value.trim() ? button("comment") : null;
}

export function showArmed(keysAreOn) {
  const comment = byId("comment");
  if (document.activeElement !== comment) intent = null;
  if (comment) comment.placeholder = PROMPTS[intent] ?? comment.dataset.placeholder;
  const marked = keysAreOn ? armed() : null;
  for (const one of pane.content().querySelectorAll("[name=intent]")) one.classList.toggle("armed", one === marked);
}

function submit(form, pressed) {
  if (pane.isBusy() || !pressed) return;
  const { value } = pressed;
  if (value === "changes" && !byId("comment").value.trim()) {
    write(value);
    showArmed(true);
    showError("Say what should change, in the comment.");
    return;
  }
  editing.stopChecking();
  lostReply.forget();
  const values = { ...editing.values(), ...(value === "grant" && granting.values()), intent: value };
  granting.close();
  submission = { values, url: form.getAttribute("action"), opened: pane.content(), position: byId("position")?.value };
  // Whatever comes of it, the focus is then on no button that a later key could press.
  if (value !== "comment") pane.focus();
  pane.setSending(true);
  send();
}

const send = serialized(() => {
  const sent = submission;
  const { url, values, opened } = sent;
  const isBulk = opened.matches("[data-bulk]");
  return {
    verb: "POST",
    url,
    values,
    target: isBulk ? byId("pane") : byId("feedback"),
    swap: "innerHTML",
    isWanted: () => opened.isConnected,
    before() {
      if (isBulk) bulk.clear();
      else if (values.intent !== "comment") editing.clearNotes();
    },
    after(reply) {
      if (reply.status !== 204 && byId("passkey-prompt")) return sign(sent);
      pane.setSending(false);
      if (isBulk) queue.refresh();
      else if (reply.status !== 204) refused();
      else if (values.intent === "comment") commented(values.comment[0]);
      else settled(opened.dataset.id, JSON.parse(reply.getResponseHeader("HX-Trigger"))["desk:settled"].message);
    },
    failed(message, status) {
      if (!status || status >= 500) return lostReply.investigate(sent, message, () => recovered(sent));
      pane.setSending(false);
      showError(message);
    },
  };
});

/** The passkey signs the form as it was sent, so that very form is sent again. Meanwhile the pane stays busy. */
async function sign(sent) {
  try {
    const proof = await passkeys.ask(JSON.parse(byId("passkey-prompt").dataset.prompt));
    submission = { ...sent, values: { ...sent.values, ...proof } };
    send();
  } catch (error) {
    pane.setSending(false);
    showError(`${error.message} Nothing was approved, and what you typed is kept.`);
  }
}

function refused() {
  editing.markErrors()?.focus();
  watching.refresh();
}

/** What was typed after the comment that has been posted. */
const remainder = (typed, posted) => (typed.startsWith(posted) ? typed.slice(posted.length).trimStart() : typed);

async function commented(text) {
  const comment = byId("comment");
  comment.setRangeText("", 0, comment.value.length - remainder(comment.value, text).length);
  comment.dispatchEvent(new Event("input", { bubbles: true }));
  byId("feedback").querySelector(".error")?.remove();
  await watching.showLatest();
  byId("timeline")?.querySelector("li:last-child")?.scrollIntoView({ block: "nearest" });
}

function settled(id, message) {
  editing.forgetDraft(id);
  bulk.untick(id);
  toast(message);
  hasJustAdvanced = true;
  if (!queue.advance()) pane.reopen();
  queue.refresh();
}

/** It does not move on, since by now the person may be about to press the same keys again. */
function recovered({ values, opened }) {
  toast(`Recorded, although the reply was lost: ${opened.dataset.title}`);
  const isOpen = opened.isConnected && !pane.isBusy();
  queue.refresh();
  if (opened.matches("[data-bulk]")) {
    bulk.clear();
    if (isOpen) bulk.openReport(values.id, values.intent);
  } else if (values.intent !== "comment") {
    editing.forgetDraft(opened.dataset.id);
    if (isOpen) pane.reopen();
  } else if (isOpen) {
    commented(values.comment[0]);
  } else {
    drafts.saveComment(opened.dataset.id, remainder(drafts.load(opened.dataset.id).comment, values.comment[0]));
  }
}

on("submit", (event) => {
  if (!isResponse(event.target)) return;
  event.preventDefault();
  submit(event.target, event.submitter);
});

// The pointer presses these buttons but never focuses them, which would leave one armed.
on("mousedown", (event) => event.target.closest(".verdicts button") && event.preventDefault());
on("click", (event) => {
  // The second half of a double click, or a click that waited while the pane was drawn.
  const isUnmeant = event.detail > 1 || event.timeStamp < pane.drawnAt;
  if (isUnmeant && event.target.closest("[name=intent]")) event.preventDefault();
});
