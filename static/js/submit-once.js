// A second click would drop the first one's answer, with its sign-in or its new key, and send the form again.
{
  const RESUBMIT_AFTER_MS = 15_000; // the page is not told when its reader stops a request
  let sentAt = -Infinity;
  // On the window, so that every other listener runs first.
  addEventListener("submit", (event) => {
    if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
    if (event.timeStamp - sentAt < RESUBMIT_AFTER_MS) event.preventDefault();
    else sentAt = event.timeStamp;
  });
  addEventListener("pageshow", (event) => {
    if (event.persisted) sentAt = -Infinity;
  });
}
