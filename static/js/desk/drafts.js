// What a person has typed and not yet sent, kept in this browser under their own name.

import { toast } from "./page.js";
import { store } from "./store.js";

const KEPT_MS = 14 * 86_400_000;

export const load = (id) => store.get(`draft:${id}`);

export function save(id, fields, revision) {
  const draft = Object.keys(fields).length ? { fields, revision, at: Date.now() } : null;
  if (!store.set(`draft:${id}`, draft) && draft) toast("This browser cannot store the draft, so a reload would lose it.");
}

store.removeWhere((_, name, read) => name === "draft" && Date.now() - read().at > KEPT_MS);
