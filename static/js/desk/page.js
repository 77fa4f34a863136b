// Small tools that every module uses.

export const byId = (id) => document.getElementById(id);
export const on = (type, listener, options) => document.addEventListener(type, listener, options);
export const emit = (type, detail) => document.dispatchEvent(new CustomEvent(type, { detail }));
export const { root, user } = document.body.dataset;

/** Not by `form.id`, which a field named "id" would shadow. */
export const isResponse = (form) => Boolean(form?.matches("#response"));

const DOUBLE_CLICK_MS = 500;

let toastTimer;

export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 5000);
}

export const errorNotice = (textContent) => Object.assign(document.createElement("p"), { className: "notice error", textContent });

/** An error above the buttons of the open pane. */
export const showError = (message) => byId("feedback").replaceChildren(errorNotice(message));

/** The second half of a double click or tap must not land on a button that has just come under it. */
export function guardAgainstDoubleClick(opened) {
  opened.classList.add("just-opened");
  setTimeout(() => opened.classList.remove("just-opened"), DOUBLE_CLICK_MS);
}

export function debounced(work, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
