// What the desk keeps in the browser.

import { root, user } from "./page.js";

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
