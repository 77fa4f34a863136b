import type { Action, Run } from "./records.ts";

/** The base of every error that this package throws. */
export class HitlError extends Error {
  override name = "HitlError";
}

/** A setting, gate, workflow or agent is missing or declared wrongly. */
export class ConfigurationError extends HitlError {
  override name = "ConfigurationError";
}

/** A value cannot be sent as JSON, or does not fit its schema. */
export class InvalidValue extends HitlError {
  override name = "InvalidValue";
}

/** The server stayed out of reach, or busy, for as long as the client kept trying. */
export class Unavailable extends HitlError {
  override name = "Unavailable";
}

/** An admin has paused the agent, or it has as many actions pending as it may. */
export class Paused extends Unavailable {
  override name = "Paused";
  readonly code: "agent_paused" | "too_many_pending";

  constructor(code: Paused["code"], message: string) {
    super(message);
    this.code = code;
  }
}

/** Something answered, but not as a hitl server does. */
export class BadResponse extends HitlError {
  override name = "BadResponse";
}

/** A webhook was not signed, recently, with this agent's secret. */
export class InvalidSignature extends HitlError {
  override name = "InvalidSignature";
}

/** The server refused a request. `code` names the cause, and `document` is its whole answer. */
export class Refused extends HitlError {
  override name = "Refused";
  readonly status: number;
  readonly code: string;
  readonly document: Record<string, unknown>;

  constructor(status: number, document: Record<string, unknown>) {
    super(String(document.message || document.error));
    this.status = status;
    this.code = String(document.error);
    this.document = document;
  }
}

export function isRefusal(error: unknown, ...statuses: number[]): error is Refused {
  return error instanceof Refused && statuses.includes(error.status);
}

class AboutAction extends HitlError {
  readonly action: Action;

  constructor(action: Action, what: string, options?: ErrorOptions) {
    super(`"${action.title}" ${what}`, options);
    this.action = action;
  }
}

/** There is no approval to act on, so nothing was run. */
export class NotApproved extends AboutAction {
  override name = "NotApproved";
}

/** A reviewer or a policy said no. */
export class Rejected extends NotApproved {
  override name = "Rejected";
  readonly comment: string | null;
  readonly changesRequested: boolean;

  constructor(action: Action) {
    const { comment = null, changes_requested = false, decided_by } = action.decision ?? {};
    const what = changes_requested ? "was sent back for changes" : "was rejected";
    super(action, `${what}${decided_by ? ` by ${decided_by.name}` : ""}${comment ? `: ${comment}` : "."}`);
    this.comment = comment;
    this.changesRequested = changes_requested;
  }
}

/** Nobody answered before the action's deadline, or it was withdrawn. */
export class Expired extends NotApproved {
  override name = "Expired";

  constructor(action: Action) {
    super(action, `expired (${action.closed_reason}).`);
  }
}

/** Nobody had answered when the caller stopped waiting. */
export class StillPending extends NotApproved {
  override name = "StillPending";

  constructor(action: Action) {
    super(action, "has not been answered.");
  }
}

/** The approval was claimed before. `action.status` says what came of that. */
export class AlreadyUsed extends AboutAction {
  override name = "AlreadyUsed";

  constructor(action: Action) {
    const detail = action.result_detail ? `: ${action.result_detail}` : ".";
    super(action, `was claimed before, and is ${action.status}${detail}`);
  }
}

/** The function **did run**, and returned `result`, but the server has not recorded that. */
export class Unreported extends AboutAction {
  override name = "Unreported";
  readonly result: unknown;

  constructor(action: Action, result: unknown, cause: unknown) {
    super(action, `was executed, but reporting that failed: ${messageOf(cause)}`, { cause });
    this.result = result;
  }
}

/** An approved function was not run, as when an attached file had changed. */
export class NotRun extends HitlError {
  override name = "NotRun";
}

/** The lease ran out, so this process may start nothing more under it. */
export class ClaimLost extends HitlError {
  override name = "ClaimLost";
}

/** This workflow cannot read a run's checkpoint. The run stays as it was. */
export class CannotLoad extends HitlError {
  override name = "CannotLoad";
  readonly run: Run;

  constructor(run: Run, reason: string, options?: ErrorOptions) {
    super(`Run ${run.id} of ${run.workflow} cannot be loaded: ${reason}`, options);
    this.run = run;
  }
}

/** Anything can be thrown, even a value that `String` refuses. */
export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  return Object(error) === error ? "a value that is not an Error" : String(error);
}

/** An error as one passage of text, short enough for a result's `detail`. */
export function describe(error: unknown): string {
  return `${error instanceof Error ? error.name : "It threw"}: ${messageOf(error)}`.slice(0, 2000);
}
