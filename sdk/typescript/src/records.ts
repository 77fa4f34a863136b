/** What the server answers. Fields keep the names that the HTTP API gives them. */

import { BadResponse, Expired, NotApproved, Rejected, StillPending } from "./errors.ts";
import { isRecord, throughJson } from "./json.ts";
import type { components } from "./wire.ts";

export type Wire = components["schemas"];
export type Action = Wire["Action"];
export type Run = Wire["Run"];
/** What was decided. `final_payload` and `final_preview` include the edits. */
export type Decision = Wire["Outcome"];

const AFTER_APPROVAL = ["approved", "executing", "executed", "execute_failed", "outcome_unknown"];

/** Whether someone said yes. It stays true once executed: only a claim gives the right to act. */
export function isApproved(action: Action): action is Action & { decision: Decision } {
  return action.decision?.verdict === "approve" && AFTER_APPROVAL.includes(action.status);
}

/** A copy of the decision if it is a yes. Otherwise throws the `NotApproved` that says why. */
export function approvalOf(action: Action): Decision {
  if (isApproved(action)) return throughJson(action.decision);
  if (action.status === "pending") throw new StillPending(action);
  if (action.status === "rejected") throw new Rejected(action);
  if (action.status === "expired") throw new Expired(action);
  throw new NotApproved(action, `has the status ${action.status}, and no approval that this client knows.`);
}

export function hasEnded(run: Run): boolean {
  return ["completed", "failed", "abandoned", "cancelled"].includes(run.status);
}

/** A required text in the server's answer. */
export function textIn(document: unknown, name: string): string {
  const value = isRecord(document) ? document[name] : undefined;
  if (typeof value !== "string") throw new BadResponse(`The server's answer has no valid \`${name}\`.`);
  return value;
}

/** Checks what safety depends on, and leaves out the claim, whose id is the right to report. */
function read(document: unknown, id: string | undefined): Record<string, unknown> {
  textIn(document, "status");
  const found = textIn(document, "id");
  if (id !== undefined && found !== id) {
    throw new BadResponse(`Asked about ${id}, the server answered about ${found}.`);
  }
  const { claim: _claim, checkpoint: _checkpoint, ...rest } = document as Record<string, unknown>;
  return rest;
}

export function readAction(document: unknown, id?: string): Action {
  const action = read(document, id) as Action;
  if (action.decision && action.decision.final_payload === undefined) {
    throw new BadResponse("The server's answer has no valid `final_payload`.");
  }
  return action;
}

export function readRun(document: unknown, id?: string): Run {
  const run = read(document, id) as Run;
  if (!Array.isArray(run.actions)) throw new BadResponse("The server's answer has no valid `actions`.");
  return { ...run, actions: run.actions.map((action) => readAction(action)) };
}
