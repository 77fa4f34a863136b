// Small tools that every module uses.

export const byId = (id) => document.getElementById(id);
export const on = (type, listener, options) => document.addEventListener(type, listener, options);
export const emit = (type, detail) => document.dispatchEvent(new CustomEvent(type, { detail }));
export const { root, user } = document.body.dataset;

/** Not by `form.id`, which a field named "id" would stand in for. */
export const isResponse = (form) => Boolean(form?.matches("#response"));

let toastTimer;

export function toast(message) {
  byId("toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 5000);
}

export function debounced(work, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

/** This person's corner of localStorage. What does not fit there lasts as long as the tab. */
export const store = {
  prefix: `hitl:${root}:`,
  overflow: new Map(),

  get(name) {
    try {
      return this.overflow.get(name) ?? JSON.parse(localStorage.getItem(`${this.prefix}${user}:${name}`));
    } catch {
      return null;
    }
  },

  /** False if it will not survive a reload. `null` removes it. */
  set(name, value) {
    const key = `${this.prefix}${user}:${name}`;
    this.overflow.delete(name);
    try {
      localStorage.removeItem(key);
      if (value !== null) localStorage.setItem(key, JSON.stringify(value));
      return true;
    } catch {
      this.overflow.set(name, value);
      return false;
    }
  },

  /** `test` is given the owner's id, the name and the value. */
  removeWhere(test) {
    try {
      for (const key of Object.keys(localStorage).filter((one) => one.startsWith(this.prefix))) {
        const [owner, name] = key.slice(this.prefix.length).split(":");
        if (test(owner, name, JSON.parse(localStorage.getItem(key)))) localStorage.removeItem(key);
      }
    } catch {
      // Storage is turned off, so it holds nothing.
    }
  },
};
