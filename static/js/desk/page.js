// Small tools that every module uses.

export const byId = (id) => document.getElementById(id);
export const on = (type, listener, options) => document.addEventListener(type, listener, options);
export const emit = (type, detail) => document.dispatchEvent(new CustomEvent(type, { detail }));
export const { root, user } = document.body.dataset;

/** Not by `form.id`, which a field named "id" would shadow. */
export const isResponse = (form) => Boolean(form?.matches("#response"));

let toastTimer;

export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 5000);
}

/** An error above the buttons of the open pane. */
export function showError(message) {
  const notice = Object.assign(document.createElement("p"), { className: "notice error", textContent: message });
  byId("feedback").replaceChildren(notice);
}

export function debounced(work, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
