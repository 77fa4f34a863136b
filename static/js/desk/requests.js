// Every request goes through htmx, and says whose desk it comes from.

import { byId, on, toast, user } from "./page.js";

const UNREACHABLE = "The server could not be reached.";

on("htmx:configRequest", ({ detail }) => {
  // Signing in again in another tab replaces the token that this page was drawn with.
  const token = document.cookie.match(/(?:^|; )hitl_csrf=([^;]+)/)?.[1] ?? byId("desk").dataset.csrf;
  detail.formData.delete("csrfmiddlewaretoken");
  detail.headers["X-CSRFToken"] = token;
  detail.headers["Hitl-Person"] = user;
  detail.headers["Hitl-Page"] = location.pathname + location.search;
});

on("htmx:afterRequest", ({ detail: { xhr }, target }) => {
  if (!target.matches(".request-source") && !isSuccess(xhr)) toast(explain(xhr));
});

const isSuccess = (xhr) => xhr.status >= 200 && xhr.status < 300;

function explain(xhr) {
  if (!xhr.status) return UNREACHABLE;
  const isOurs = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  return isOurs ? xhr.responseText : `The server answered with an error (${xhr.status}).`;
}

/**
 * A function that makes one request at a time. Called meanwhile, it makes one more afterwards.
 *
 * `plan` returns the request, or nothing. Its reply is dropped unless `isWanted()`: panes share their ids,
 * so a late reply about one action must never land on another.
 */
export function serialized(plan) {
  const source = Object.assign(document.createElement("div"), { className: "request-source", hidden: true });
  document.body.append(source);
  let isRunning = false;
  let isDue = false;

  async function send({ verb = "GET", url, isWanted, before, after, failed, ...options }) {
    const listening = new AbortController();
    const listen = (type, listener) => source.addEventListener(type, listener, { signal: listening.signal });
    let reply = { status: 0 };
    let wasWanted;
    listen("htmx:beforeOnLoad", (event) => {
      reply = event.detail.xhr;
      const isLeaving = /^hx-(redirect|refresh):/im.test(reply.getAllResponseHeaders());
      wasWanted = !isLeaving && isWanted();
      if (wasWanted && isSuccess(reply)) before?.(reply);
      else if (!isLeaving) event.preventDefault();
    });
    await htmx.ajax(verb, url, { source, ...options }).catch(() => {});
    listening.abort();
    if (!(wasWanted ?? isWanted())) return;
    if (isSuccess(reply)) after?.(reply);
    else failed?.(explain(reply), reply.status);
  }

  return async () => {
    isDue = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isDue) {
        isDue = false;
        const request = plan();
        if (request) await send(request);
      }
    } finally {
      isRunning = false;
    }
  };
}
