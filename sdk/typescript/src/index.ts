export type { Ask } from "./asks.ts";
export type { Migration } from "./checkpoints.ts";
export { Client, type WaitOptions } from "./client.ts";
export {
  AlreadyUsed,
  BadResponse,
  CannotLoad,
  ClaimLost,
  ConfigurationError,
  Expired,
  HitlError,
  InvalidSignature,
  InvalidValue,
  NotApproved,
  NotRun,
  Paused,
  Refused,
  Rejected,
  StillPending,
  Unavailable,
  Unreported,
} from "./errors.ts";
export type { Step } from "./execution.ts";
export { type Gated, type GateOptions, gate } from "./gate.ts";
export type { ClientOptions } from "./http.ts";
export { ExactNumber, parseJson, stringifyJson } from "./json.ts";
export { type Action, type Decision, isApproved, type Run } from "./records.ts";
export type { ResumedRun } from "./resumed.ts";
export { answerOf } from "./schemas.ts";
export type { WebhookEvent } from "./webhooks.ts";
export type { Tally, WorkOptions } from "./worker.ts";
export { type Workflow, type WorkflowOptions, workflow } from "./workflow.ts";
