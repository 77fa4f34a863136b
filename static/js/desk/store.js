// What the desk keeps in the browser.

const about = document.querySelector("meta[name=hitl-person]");
export const person = about.content;
export const { root } = about.dataset;

/** This person's part of localStorage. What does not fit there lasts as long as the tab. */
export const store = {
  prefix: `hitl:${root}:`,
  overflow: new Map(),

  key(name) {
    return `${this.prefix}${person}:${name}`;
  },

  get(name) {
    try {
      return this.overflow.get(name) ?? JSON.parse(localStorage.getItem(this.key(name)));
    } catch {
      return null;
    }
  },

  /** False if it will not survive a reload. `null` removes it. */
  set(name, value) {
    this.overflow.delete(name);
    try {
      if (value === null) localStorage.removeItem(this.key(name));
      else localStorage.setItem(this.key(name), JSON.stringify(value));
      return true;
    } catch {
      if (value === null) return true;
      this.set(name, null); // or a reload would bring back an older value
      this.overflow.set(name, value);
      return false;
    }
  },

  /** `test` is given the owner's id, the name, and a function that reads the value. */
  removeWhere(test, area = "localStorage") {
    try {
      const storage = window[area];
      for (const key of Object.keys(storage).filter((one) => one.startsWith(this.prefix))) {
        const [owner, name] = key.slice(this.prefix.length).split(":");
        if (test(owner, name, () => JSON.parse(storage.getItem(key)))) storage.removeItem(key);
      }
    } catch {
      // Storage is turned off, so it holds nothing.
    }
  },
};
