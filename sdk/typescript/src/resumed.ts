/** What a workflow's function is given, and what it returns to park again. */

import { type Ask, askDocument, sessionOf } from "./asks.ts";
import { wrap } from "./checkpoints.ts";
import { AlreadyUsed, ClaimLost, ConfigurationError, NotApproved } from "./errors.ts";
import { type Executable, Execution, taskOf } from "./execution.ts";
import type { Connection, Patience } from "./http.ts";
import { throughJson } from "./json.ts";
import type { Lease } from "./leases.ts";
import type { Action, Run, Wire } from "./records.ts";

export type ParkFields = Pick<Wire["NextPark"], "context" | "session" | "requested_by">;
export type Asks = readonly (Ask | Promise<Ask>)[];

/** A run that this process has claimed. */
export interface ResumedRun<State, Stored = State> extends Pick<Run, "id" | "session" | "requested_by"> {
  readonly state: State;
  /** The settled actions of its latest park, in the order asked. */
  readonly actions: readonly [Action, ...Action[]];
  /** Aborted once the lease is known to have ended. Long work can look, and stop early. */
  readonly signal: AbortSignal;
  /** As `Client.execute`, under this run's claim. */
  execute<Result>(action: Action, code: Executable<Result>): Promise<Result>;
  /** Return this to park the run again. */
  park(state: Stored, asks: Asks, fields?: ParkFields): Park;
}

export class Park {
  readonly #state: unknown;
  readonly #asks: Promise<Ask[]>;
  readonly #fields: ParkFields;

  constructor(state: unknown, asks: Asks, fields: ParkFields = {}) {
    if (!Array.isArray(asks) || !asks.length) {
      throw new ConfigurationError("A run parks with its state and a list of one ask or more.");
    }
    this.#asks = Promise.all(asks);
    this.#asks.catch(() => {}); // `document` throws it
    this.#state = throughJson(wrap(state));
    this.#fields = fields;
  }

  /** @internal */
  async document(connection: Connection, patience: Patience = {}) {
    const actions: Wire["Ask"][] = [];
    for (const ask of await this.#asks) actions.push(await askDocument(connection, ask, patience));
    return {
      ...this.#fields,
      session: await sessionOf(this.#fields.session),
      checkpoint: this.#state,
      actions,
    };
  }
}

/** Executes a run's actions under its lease, and records what would keep the run from ending. */
export class RunClaim {
  readonly #connection: Connection;
  readonly #run: Run;
  readonly #lease: Lease;
  readonly #attempted = new Set<string>();
  readonly #underWay: Promise<unknown>[] = [];
  #interruption?: { error: unknown };

  constructor(connection: Connection, run: Run, lease: Lease) {
    this.#connection = connection;
    this.#run = run;
    this.#lease = lease;
  }

  resumed<State, Stored>(state: State): ResumedRun<State, Stored> {
    const { id, session, requested_by, actions } = this.#run;
    return {
      id,
      session,
      requested_by,
      state,
      actions: actions as [Action, ...Action[]],
      signal: this.#lease.signal,
      execute: (action, code) => {
        const execution = this.#execute(action, code);
        this.#underWay.push(execution.catch(() => {}));
        return execution;
      },
      park: (...parts) => new Park(...parts),
    };
  }

  /** Waits for every execution, since `Promise.all` does not once one fails. Throws if one was cut short. */
  async settle(): Promise<void> {
    while (this.#underWay.length) await this.#underWay.pop();
    if (this.#interruption) throw this.#interruption.error;
  }

  /** Approved steps that the workflow's function never tried to execute. */
  skipped(): Action[] {
    const steps = this.#run.actions.filter((action) => action.answer_schema == null);
    return steps.filter((action) => action.status === "approved" && !this.#attempted.has(action.id));
  }

  async #execute<Result>(action: Action, code: Executable<Result>): Promise<Result> {
    this.#attempted.add(action.id);
    const execution = new Execution(this.#connection, taskOf(code));
    try {
      if (this.#lease.signal.aborted) {
        throw new ClaimLost(`"${action.title}" was not started: the claim on run ${this.#run.id} has ended.`);
      }
      return await execution.of(action, {}, this.#lease.id);
    } catch (error) {
      const isKnown = error instanceof AlreadyUsed && error.action.status !== "outcome_unknown";
      const isSettled = execution.claimed ? execution.reported : isKnown || error instanceof NotApproved;
      // The function may catch this and carry on. The run must not then look finished.
      if (!isSettled) this.#interruption = { error };
      throw error;
    }
  }
}
