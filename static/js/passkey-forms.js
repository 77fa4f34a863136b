// A form marked `data-passkey` is posted twice: first to get the prompt, and then with what the passkey answered.

import * as passkeys from "./passkeys.js";

let isAsking = false;

async function promptFor(form) {
  const body = new URLSearchParams([...new FormData(form), ["step", "prompt"]]);
  const reply = await fetch(form.action, { method: "POST", body }).catch(() => {
    throw new Error("The server could not be reached.");
  });
  if (reply.status === 429 || reply.status >= 500) throw new Error(`The server answered with an error (${reply.status}).`);
  // Any other page, such as for a sign-in that has ended, is shown once the form itself is posted.
  return reply.headers.get("Content-Type") === "application/json" ? reply.json() : {};
}

function show(...notices) {
  document.querySelector("[data-problem]").replaceChildren(...notices);
  notices[0]?.scrollIntoView({ block: "nearest" });
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-passkey]")) return;
  event.preventDefault();
  if (isAsking) return;
  isAsking = true;
  show();
  try {
    for (const [name, value] of Object.entries(await passkeys.ask(await promptFor(form)))) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
    form.submit();
  } catch ({ message }) {
    show(Object.assign(document.createElement("p"), { className: "notice error", textContent: message }));
    isAsking = false;
  }
});

// Back can bring the page up as it was left, with a proof that is spent.
addEventListener("pageshow", ({ persisted }) => persisted && isAsking && location.reload());

passkeys.warnIfUnusable();
