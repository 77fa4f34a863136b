// Asks the browser for a passkey. The server writes the prompt, and checks all that comes back.

// The browsers' own JSON forms of these messages are too new: iOS has them from 18.4.
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (one) => one.charCodeAt(0));
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
const withId = (one) => ({ ...one, id: decode(one.id) });

const CAUSES = {
  NotAllowedError: "The request for your passkey was cancelled, or timed out.",
  InvalidStateError: "This device holds one of your passkeys already. Add the next on another.",
};

/** Shows whichever notice of passkey_place.html applies. */
export function warnIfUnusable() {
  const elsewhere = document.querySelector("[data-unless-origin]");
  if (!elsewhere) return;
  elsewhere.hidden = elsewhere.dataset.unlessOrigin === location.origin;
  document.querySelector("[data-unless-passkeys]").hidden = !elsewhere.hidden || Boolean(window.PublicKeyCredential);
}

/** The fields to add to the form. It rejects with an error whose message is fit to show. */
export async function ask({ ticket, origin, get, create }) {
  if (!get && !create) return {};
  if (origin !== location.origin) throw new Error(`Passkeys work only at ${origin}.`);
  if (!window.PublicKeyCredential) throw new Error("This browser cannot use passkeys.");
  try {
    // The existing one comes first, so that cancelling leaves no new one behind on the device.
    return { ticket, ...(get && { passkey: await sign(get) }), ...(create && { new_passkey: await make(create) }) };
  } catch (error) {
    throw new Error(CAUSES[error.name] ?? `The browser could not use a passkey (${error.message})`);
  }
}

async function sign({ challenge, allowCredentials, ...others }) {
  const publicKey = { ...others, challenge: decode(challenge), allowCredentials: allowCredentials.map(withId) };
  return asJson(await navigator.credentials.get({ publicKey }), ["authenticatorData", "signature"]);
}

async function make({ challenge, user, excludeCredentials, ...others }) {
  const publicKey = { ...others, challenge: decode(challenge), user: withId(user), excludeCredentials: excludeCredentials.map(withId) };
  return asJson(await navigator.credentials.create({ publicKey }), ["attestationObject"]);
}

function asJson({ id, type, response }, parts) {
  const encoded = ["clientDataJSON", ...parts].map((name) => [name, encode(response[name])]);
  return JSON.stringify({ id, rawId: id, type, response: Object.fromEntries(encoded) });
}
