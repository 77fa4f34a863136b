/** Claim, execute, report: the only place where gated code is run. */

import {
  AlreadyUsed,
  ClaimLost,
  ConfigurationError,
  describe,
  isRefusal,
  messageOf,
  NotRun,
  Unreported,
} from "./errors.ts";
import { download, requireSame } from "./files.ts";
import { type Connection, type Patience, pathOf } from "./http.ts";
import { recordable } from "./json.ts";
import { Lease } from "./leases.ts";
import { type Action, approvalOf, type Decision, readAction, textIn } from "./records.ts";

/** What gated code is given beside its input. */
export interface Step {
  readonly action: Action;
  readonly decision: Decision;
  /** Aborted if the caller's signal is, or the lease is lost. The outcome is reported either way. */
  readonly signal: AbortSignal;
  /** Signed proof of the approval, for the service that acts. It is good for five minutes. */
  receipt(): Promise<string>;
  /** The files that the reviewer was shown, checked against their digests. */
  files(): Promise<File[]>;
}

/** The code that an approval lets run. */
export interface Task<Input, Result> {
  /** When given, no other kind's approval will do. */
  kind?: string;
  /** The input that an approved payload stands for. Throws if there is none. */
  convert(payload: unknown): Input | Promise<Input>;
  /** The files that it will use, if it knows. */
  files?(input: Input): readonly Blob[] | Promise<readonly Blob[]>;
  /** Why it must not run after all, to be recorded for reviewers. */
  refusal?: string;
  run(input: Input, step: Step): Result | PromiseLike<Result>;
}

export const TASK = Symbol.for("hitl.task");

/** A gated function, or any other, which is handed the approved payload. */
export type Executable<Result> =
  | { readonly [TASK]: Task<unknown, Result> }
  | ((payload: unknown, step: Step) => Result | PromiseLike<Result>);

export function taskOf<Result>(code: Executable<Result>): Task<unknown, Result> {
  return TASK in code ? code[TASK] : { convert: (payload) => payload, run: code };
}

/** One attempt to execute one action. */
export class Execution<Input, Result> {
  claimed = false;
  reported = false;
  readonly #connection: Connection;
  readonly #task: Task<Input, Result>;

  constructor(connection: Connection, task: Task<Input, Result>) {
    this.#connection = connection;
    this.#task = task;
  }

  /** The task's result. For an action that was executed before, the result recorded then. */
  async of(action: Action, patience: Patience, runClaimId?: string): Promise<Result> {
    this.#requireKind(action);
    const { final_payload } = approvalOf(action);
    if (action.status === "executed") return action.result_payload as Result;
    // A mistake in the code that shows before the claim does not use the approval up.
    await this.#task.convert(final_payload);

    const path = pathOf("actions", action.id);
    const lease = new Lease(this.#connection, path);
    let grant: unknown;
    try {
      grant = await lease.take("claim", { run_claim_id: runClaimId }, patience);
    } catch (cause) {
      if (!isRefusal(cause, 409)) throw cause;
      const now = readAction(await this.#connection.request("GET", path, patience), action.id);
      approvalOf(now);
      if (now.status === "executed") return now.result_payload as Result;
      if (now.status !== "approved") throw new AlreadyUsed(now);
      if (!runClaimId && cause.code !== "claim_ended") throw cause;
      throw new ClaimLost(`"${now.title}" was not started: ${cause.message}`, { cause });
    }
    this.claimed = true;
    // From here on only the grant counts, since the caller's copy could have been changed.
    const granted = readAction(grant, action.id);
    return lease.keptAlive(() => this.#run(granted, lease, patience.signal));
  }

  async #run(action: Action, lease: Lease, signal?: AbortSignal): Promise<Result> {
    const step = this.#stepOf(action, signal ? AbortSignal.any([signal, lease.signal]) : lease.signal);
    let input: Input;
    try {
      input = await this.#checkedInput(action);
    } catch (cause) {
      const error = cause instanceof NotRun ? cause : new NotRun(messageOf(cause), { cause });
      await this.#reportFailure(action, lease, describe(error));
      throw error;
    }

    await lease.confirm();
    if (signal?.aborted) {
      await this.#reportFailure(action, lease, describe(new NotRun("The agent stopped waiting.")));
      throw signal.reason;
    }
    let result: Result;
    try {
      result = await this.#task.run(input, step);
    } catch (error) {
      // A detail that starts with `NotRun` tells reviewers that nothing ran.
      await this.#reportFailure(action, lease, describe(error).replace(/^NotRun/, "It threw NotRun"));
      throw error;
    }
    try {
      readAction(await lease.report("executed", recordable(result)));
    } catch (error) {
      throw new Unreported(action, result, error);
    }
    this.reported = true;
    return result;
  }

  async #checkedInput(action: Action): Promise<Input> {
    const task = this.#task;
    if (task.refusal) throw new NotRun(task.refusal);
    this.#requireKind(action);
    const input = () => task.convert(approvalOf(action).final_payload);
    if (task.files) await requireSame(action.attachments, await task.files(await input()));
    return input();
  }

  #requireKind({ kind }: Action): void {
    if ((this.#task.kind ?? kind) !== kind) {
      throw new ConfigurationError(`An action of kind ${kind} cannot run the gate ${this.#task.kind}.`);
    }
  }

  #stepOf(action: Action, signal: AbortSignal): Step {
    const connection = this.#connection;
    const path = `${pathOf("actions", action.id)}/receipt`;
    return {
      action,
      decision: approvalOf(action),
      signal,
      // Giving up during a pause would report the action as failed.
      receipt: async () =>
        textIn(await connection.request("GET", path, { signal, pauseUntil: Infinity }), "receipt"),
      files: () => Promise.all(action.attachments.map((file) => download(connection, file, signal))),
    };
  }

  async #reportFailure(action: Action, lease: Lease, detail: string): Promise<void> {
    try {
      readAction(await lease.report("execute_failed", { detail }));
      this.reported = true;
    } catch (error) {
      this.#connection.logger.warn(`hitl: could not report that action ${action.id} failed.`, error);
    }
  }
}
