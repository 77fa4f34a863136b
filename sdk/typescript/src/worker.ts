/** Finds a workflow's ready runs, and resumes those that it can load. */

import { BadResponse, CannotLoad, ConfigurationError, Paused, Unavailable } from "./errors.ts";
import { type Connection, LONG_POLL_S, sleep } from "./http.ts";
import { type Run, textIn } from "./records.ts";

export interface WorkOptions {
  /** Once it is aborted no run is begun, and those in hand are finished. */
  signal?: AbortSignal;
  /** How many runs are resumed at a time. By default one. */
  concurrency?: number;
}

/** How many runs ended in each way. `told` counts endings on the server that the application was told of. */
export type Tally = Record<"completed" | "parked" | "failed" | "refused" | "interrupted" | "told", number>;

/** One park of one run, or its ending. `attempt` gives nothing if another process was first. */
export interface Job {
  key: string;
  run: Run;
  attempt(): Promise<keyof Tally | undefined>;
}

const AFTER_REFUSAL_MS = 300_000;
const AFTER_MISS_MS = 3000;
const WHILE_PAUSED_MS = 5000;
const SHORTEST_POLL_MS = 1000;

export class Worker {
  readonly #connection: Connection;
  readonly #list: (signal: AbortSignal) => Promise<Job[]>;
  readonly #concurrency: number;
  readonly #failed = new AbortController();
  readonly #stop: AbortSignal;
  readonly #notBefore = new Map<string, number>();
  readonly #tally: Tally = { completed: 0, parked: 0, failed: 0, refused: 0, interrupted: 0, told: 0 };

  constructor(connection: Connection, list: (signal: AbortSignal) => Promise<Job[]>, options: WorkOptions) {
    const { signal, concurrency = 1 } = options;
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new ConfigurationError("concurrency must be a whole number, 1 or more.");
    }
    this.#connection = connection;
    this.#list = list;
    this.#concurrency = concurrency;
    this.#stop = signal ? AbortSignal.any([signal, this.#failed.signal]) : this.#failed.signal;
  }

  /** Tries each job once, until none is left. */
  drain(): Promise<Tally> {
    return this.#inLanes(async () => {
      while (await this.#sweep(true));
    });
  }

  /** The server's mark is read before the runs are listed, so no change is missed. */
  watch(workflow: string): Promise<Tally> {
    return this.#inLanes(async () => {
      let seen: string | undefined;
      while (true) {
        try {
          seen = await this.#nextMark(workflow, seen);
          while (await this.#sweep(false));
        } catch (error) {
          if (!(error instanceof Unavailable || error instanceof BadResponse)) throw error;
          this.#connection.logger.warn(`hitl: the runs of ${workflow} are waiting: ${error.message}`);
          await sleep(error instanceof Paused ? WHILE_PAUSED_MS : AFTER_MISS_MS, this.#stop);
          seen = undefined;
        }
      }
    });
  }

  async #inLanes(lane: () => Promise<void>): Promise<Tally> {
    const stopAll = (error: unknown) => this.#stop.aborted || this.#failed.abort(error);
    await Promise.all(Array.from({ length: this.#concurrency }, () => lane().catch(stopAll)));
    this.#failed.signal.throwIfAborted();
    return this.#tally;
  }

  /** Waits until the server reports a change, or a postponed job is due. */
  async #nextMark(workflow: string, seen: string | undefined): Promise<string> {
    const began = performance.now();
    const due = [...this.#notBefore.values()].reduce((one, other) => Math.min(one, other), Infinity);
    const wait = Math.max(0, Math.min(Math.ceil((due - began) / 1000), LONG_POLL_S));
    const options = { query: { workflow, seen }, wait, retryForMs: 0, signal: this.#stop };
    const mark = textIn(await this.#connection.request("GET", "work", options), "mark");
    // A server that is stopping answers at once.
    if (mark === seen) await sleep(began + SHORTEST_POLL_MS - performance.now(), this.#stop);
    return mark;
  }

  /** Whether there was anything to try. It throws `Paused`. */
  async #sweep(once: boolean): Promise<boolean> {
    for (const [key, until] of this.#notBefore) if (until <= performance.now()) this.#notBefore.delete(key);
    let tried = false;
    for (const job of await this.#list(this.#stop)) {
      this.#stop.throwIfAborted();
      if (this.#notBefore.has(job.key)) continue;
      tried = true;
      this.#notBefore.set(job.key, Infinity);
      let postponeMs = 0;
      try {
        postponeMs = await this.#attempt(job);
      } finally {
        if (!once) this.#notBefore.set(job.key, performance.now() + postponeMs);
      }
    }
    return tried;
  }

  /** How long to leave the job alone. */
  async #attempt(job: Job): Promise<number> {
    try {
      const outcome = await job.attempt();
      if (outcome) this.#tally[outcome]++;
      return AFTER_MISS_MS;
    } catch (error) {
      if (error instanceof Paused) throw error;
      const outcome = error instanceof CannotLoad ? "refused" : "interrupted";
      this.#connection.logger.warn(`hitl: run ${job.run.id} was ${outcome}.`, error);
      this.#tally[outcome]++;
      return outcome === "refused" ? AFTER_REFUSAL_MS : AFTER_MISS_MS;
    }
  }
}
