/** Workflows: park a run with its state, and resume it in any process. */

import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Abortable } from "./client.ts";
import type { Run } from "./records.ts";
import { type Asks, Park, type ParkFields, type ResumedRun } from "./resumed.ts";
import { type FirstParkFields, Resumer, type ResumerOptions } from "./resumer.ts";
import { validated } from "./schemas.ts";

export interface WorkflowOptions<State, Stored = State> extends ResumerOptions {
  /** Checks and types the state. A run that does not fit it is refused before it is claimed. */
  state?: StandardSchemaV1<Stored, State>;
  /** Whether its runs are offered again by themselves when they stall. */
  idempotent?: boolean;
}

type Proceed<State, Stored> = (run: ResumedRun<State, Stored>) => unknown;

export class Workflow<State, Stored = State> extends Resumer<State> {
  readonly #options: WorkflowOptions<State, Stored>;
  readonly #proceed: Proceed<State, Stored>;

  constructor(options: WorkflowOptions<State, Stored>, proceed: Proceed<State, Stored>) {
    super(options);
    this.#options = options;
    this.#proceed = proceed;
  }

  /** Starts a run that waits, with any JSON `state`, until every ask is settled. */
  async park(
    state: Stored,
    asks: Asks,
    options: ParkFields & FirstParkFields & Abortable = {},
  ): Promise<Run> {
    const { signal, context, session, requested_by, ...fields } = options;
    const park = new Park(state, asks, { context, session, requested_by });
    await this.load(state ?? null); // refused now, not after a person has answered
    return this.parkFirst(park, { ...fields, idempotent: this.#options.idempotent }, { signal });
  }

  protected load(stored: unknown): Promise<State> {
    return validated(this.#options.state, stored, `The state of ${this.name}`);
  }

  protected proceed(run: ResumedRun<State, unknown>): unknown {
    return this.#proceed(run);
  }
}

/**
 * A kind of run, and the function that resumes it once its actions are settled.
 *
 * The function returns `run.park(…)` to wait again, and anything else to complete the run. An error fails
 * the run, except that `Unavailable` leaves it to be retried.
 */
export function workflow<State = unknown, Stored = State>(
  options: WorkflowOptions<State, Stored>,
  proceed: Proceed<State, Stored>,
): Workflow<State, Stored> {
  return new Workflow(options, proceed);
}
