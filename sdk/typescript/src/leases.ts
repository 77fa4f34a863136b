/** A claim on an action or a run, and the heartbeat that keeps it. */

import { BadResponse, ClaimLost, isRefusal } from "./errors.ts";
import { type Connection, type Patience, sleep } from "./http.ts";
import { textIn, type Wire } from "./records.ts";

type Outcome = { payload?: unknown; detail?: string };
type Status = Wire["ActionResult"]["status"] | Wire["RunResult"]["status"];

/** Reads both clocks: the monotonic one can stand still in a frozen machine, and the other can be set back. */
function stopwatch(): () => number {
  const [monotonic, wall] = [performance.now(), Date.now()];
  return () => Math.max(performance.now() - monotonic, Date.now() - wall);
}

/** One attempt at a claim. Its id is made here, so a retry after a lost answer finds the same grant. */
export class Lease {
  readonly id = crypto.randomUUID();
  readonly #connection: Connection;
  readonly #path: string;
  readonly #ms: number;
  readonly #lost = new AbortController();
  #age = stopwatch(); // since the request that last secured it was begun

  constructor(connection: Connection, path: string) {
    this.#connection = connection;
    this.#path = path;
    this.#ms = connection.leaseSeconds * 1000;
  }

  /** Aborted once the lease is known to have ended. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** The server's grant, checked to be for this attempt. */
  async take(call: "claim" | "resume", terms: object, patience: Patience): Promise<unknown> {
    const grant = await this.post(call, { ...terms, lease_s: this.#connection.leaseSeconds }, patience);
    const status = call === "claim" ? "executing" : "running";
    if (textIn(Object(grant).claim, "id") !== this.id || textIn(grant, "status") !== status) {
      throw new BadResponse("The server's answer to a claim is not a grant to this caller.");
    }
    return grant;
  }

  /** Throws `ClaimLost` unless the lease is still held. Await nothing between this and the work. */
  async confirm(): Promise<void> {
    if (this.#age() > this.#ms / 3) await this.#renew();
    // The process may have been frozen again, with the answer to that on its way.
    while (this.#age() > (this.#ms * 2) / 3) await this.#renew();
    this.signal.throwIfAborted();
  }

  async keptAlive<T>(work: () => Promise<T>): Promise<T> {
    const done = new AbortController();
    void this.#heartbeat(done.signal);
    try {
      return await work();
    } finally {
      done.abort();
    }
  }

  post(call: string, body: object, patience: Patience = {}): Promise<unknown> {
    const options = { ...patience, body: { claim_id: this.id, ...body } };
    return this.#connection.request("POST", `${this.#path}/${call}`, options);
  }

  async report(status: Status, outcome: Outcome): Promise<unknown> {
    try {
      return await this.post("result", { status, ...outcome });
    } catch (error) {
      if (outcome.payload === undefined || !isRefusal(error, 400, 413)) throw error;
      // The outcome matters more than the value.
      return this.report(status, { detail: `The result was not stored: ${error.message}` });
    }
  }

  /** Shortens the lease to one second, so that reviewers see the stall at once. */
  async expireSoon(): Promise<void> {
    await this.post("renew", { lease_s: 1 }, { retryForMs: 0 }).catch(() => {}); // or it lapses in its own time
  }

  async #renew(patience?: Patience): Promise<void> {
    const age = stopwatch();
    try {
      await this.post("renew", { lease_s: this.#connection.leaseSeconds }, patience);
    } catch (cause) {
      if (!isRefusal(cause, 404, 409)) throw cause;
      this.#lost.abort(new ClaimLost(`The claim on ${this.#path} has ended.`, { cause }));
      throw this.signal.reason;
    }
    this.#age = age;
  }

  async #heartbeat(done: AbortSignal): Promise<void> {
    let interval = this.#ms / 3;
    while (true) {
      try {
        await sleep(interval, done);
        await this.#renew({ retryForMs: interval, signal: done });
        interval = this.#ms / 3;
      } catch (error) {
        if (done.aborted || this.signal.aborted) return;
        this.#connection.logger.warn(`hitl: could not renew the lease on ${this.#path}.`, error);
        interval = this.#ms / 10;
      }
    }
  }
}
