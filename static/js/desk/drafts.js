// What a person has typed and not yet sent, kept in this browser under their own name.
//
// An action has one comment, and for each revision the fields that were changed in it:
// {comment, revisions: {0: {values, lines}}, bounds, at}. `lines` says in words what `values` holds.
// `bounds` is what was typed for a standing approval, if anything was.

import { toast } from "./page.js";
import { store } from "./store.js";

const KEPT_MS = 14 * 86_400_000;

export function load(id) {
  const stored = store.get(`draft:${id}`) ?? { comment: "", revisions: {} };
  if (stored.revisions) return stored;
  // Version 0.1.0 kept one set of fields, with the comment among them.
  const { comment = [""], ...values } = stored.fields;
  return { comment: comment[0], revisions: Object.keys(values).length ? { [stored.revision]: { values, lines: {} } } : {} };
}

function save(id, { comment, revisions, bounds }) {
  const draft = comment || bounds || Object.keys(revisions).length ? { comment, revisions, bounds, at: Date.now() } : null;
  if (!store.set(`draft:${id}`, draft)) toast("This browser cannot store the draft, so a reload would lose it.");
}

export const saveComment = (id, comment) => save(id, { ...load(id), comment });

export function saveBound(id, name, value) {
  const draft = load(id);
  save(id, { ...draft, bounds: { ...draft.bounds, [name]: value } });
}

/** `null` removes them. */
export function saveFields(id, revision, fields) {
  const draft = load(id);
  if (fields) draft.revisions[revision] = fields;
  else delete draft.revisions[revision];
  save(id, draft);
}

/** The latest revision before this one that has fields, if there is one. */
export const earlier = (id, revision) => Object.keys(load(id).revisions).findLast((one) => Number(one) < Number(revision));

export const forget = (id) => store.set(`draft:${id}`, null);

/** `listener` is given the action's id. */
export function onChangedElsewhere(listener) {
  const prefix = store.key("draft:");
  addEventListener("storage", ({ key }) => key?.startsWith(prefix) && listener(key.slice(prefix.length)));
}

store.removeWhere((_, name, read) => name === "draft" && Date.now() - read().at > KEPT_MS);
