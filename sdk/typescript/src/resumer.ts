/** Resuming a run once, in any process: what workflows and adapters have in common. */

import { type Migration, migrated, unwrap, type Version } from "./checkpoints.ts";
import { Client } from "./client.ts";
import {
  CannotLoad,
  ConfigurationError,
  describe,
  InvalidSignature,
  InvalidValue,
  isRefusal,
  messageOf,
  Refused,
  Unavailable,
} from "./errors.ts";
import { type Patience, pathOf } from "./http.ts";
import { recordable } from "./json.ts";
import { Lease } from "./leases.ts";
import { hasEnded, type Run, readRun, type Wire } from "./records.ts";
import { Park, type ResumedRun, RunClaim } from "./resumed.ts";
import { type Job, type Tally, Worker, type WorkOptions } from "./worker.ts";

export interface ResumerOptions {
  /** Stored with each run, so it must outlive the code. */
  name: string;
  /** A run resumes only under the version that parked it, or one that `migrations` lead to. By default 1. */
  version?: Version;
  migrations?: readonly Migration[];
  client?: Client;
}

export type FirstParkFields = Pick<Wire["FirstPark"], "title" | "idempotency_key" | "callback_url">;

export interface WebhookOptions {
  /** The platform's way to go on after answering. With it, the answer does not wait for the run. */
  waitUntil?: (work: Promise<unknown>) => void;
}

const FIRST_VERSION = "1";

export abstract class Resumer<State> {
  readonly name: string;
  readonly version: string;
  readonly client: Client;
  readonly #migrations: readonly Migration[];

  constructor({ name, version = FIRST_VERSION, migrations = [], client = new Client() }: ResumerOptions) {
    if (typeof name !== "string" || !name) throw new ConfigurationError("A workflow needs a name.");
    if (new Set(migrations.map(({ from }) => String(from))).size < migrations.length) {
      throw new ConfigurationError(`${name} has two migrations from one version.`);
    }
    this.name = name;
    this.version = String(version);
    this.client = client;
    this.#migrations = migrations;
  }

  /** Resumes one run here, and returns it as it ends up. Null if it is not ready, or was taken. */
  async resume(id: string): Promise<Run | null> {
    const run = await this.client.getRun(id);
    if (run.workflow !== this.name) throw new CannotLoad(run, `this workflow is ${this.name}`);
    if (run.status !== "ready") return null;
    let loaded: { version: string; state: State };
    try {
      loaded = await this.#load(run);
    } catch (error) {
      if (!(error instanceof CannotLoad)) throw error;
      const now = await this.client.getRun(id); // another process may have moved it on
      if (now.status === "ready" && now.park === run.park) throw error;
      return null;
    }

    const lease = new Lease(this.client.connection, pathOf("runs", id));
    // Naming the park ties the claim to the checkpoint that was read.
    const terms = { park: run.park, version: this.version, migrates_from: [loaded.version] };
    let claimed: Run;
    try {
      claimed = readRun(await lease.take("resume", terms, { pauseUntil: 0 }), id);
    } catch (error) {
      if (isRefusal(error, 409)) return null;
      throw error;
    }
    try {
      return readRun(await lease.keptAlive(() => this.#conclude(claimed, loaded.state, lease)));
    } catch (error) {
      // Neither finished nor failed: it stalls with its checkpoint, and a reviewer can retry it.
      await lease.expireSoon();
      throw error;
    }
  }

  /** For a cron function: resumes ready runs until none is left. */
  async resumeReady(options: WorkOptions = {}): Promise<Tally> {
    return this.#worker(options).drain();
  }

  /** For a long-lived process: resumes runs as they become ready, until the signal is aborted. */
  async work(options: WorkOptions = {}): Promise<Tally> {
    return this.#worker(options).watch(this.name);
  }

  /** Verifies a webhook and resumes its run. The status tells the server whether to send it again. */
  readonly handleWebhook = async (request: Request, platform: WebhookOptions = {}): Promise<Response> => {
    const failure = (error: unknown) => {
      if (error instanceof InvalidSignature) return new Response(error.message, { status: 401 });
      this.client.connection.logger.warn(`hitl: a webhook for ${this.name} was not handled.`, error);
      return new Response(null, { status: 503 });
    };
    try {
      const { run } = await this.client.verifyWebhook(request);
      if (run?.workflow === this.name) {
        const work = hasEnded(run) ? this.#tellEnding(run.id) : this.resume(run.id);
        if (platform.waitUntil) platform.waitUntil(work.catch(failure));
        else await work;
      }
      return new Response(null, { status: 204 });
    } catch (error) {
      return failure(error);
    }
  };

  /** Tries to load every run that waits now, changing nothing. Returns why each that cannot be, cannot. */
  async dryRun(): Promise<CannotLoad[]> {
    const errors: CannotLoad[] = [];
    for (const status of ["parked", "ready", "stalled"]) {
      for (const { id } of await this.runs({ status })) {
        await this.#load(await this.client.getRun(id)).catch((error) => {
          if (!(error instanceof CannotLoad)) throw error;
          errors.push(error);
        });
      }
    }
    return errors;
  }

  /** Makes a run's state of what was stored, or throws to refuse the run. It changes nothing. */
  protected abstract load(stored: unknown, run: Run): Promise<State>;

  /** Returns a `Park` to wait again. Anything else completes the run. */
  protected abstract proceed(run: ResumedRun<State, unknown>, claim: RunClaim): unknown;

  /** @internal Hears that a run is about to be reported as failed. */
  protected onFailure?(run: ResumedRun<State, unknown>, error: unknown): Promise<void>;

  /** @internal Hears of a run that ended on the server. */
  protected onEnding?: (run: Run, stored: unknown) => Promise<void>;

  /** @internal */
  protected async parkFirst(
    park: Park,
    fields: Partial<Wire["FirstPark"]>,
    patience: Patience,
  ): Promise<Run> {
    const { connection } = this.client;
    const body: Wire["FirstPark"] = {
      ...fields,
      ...(await park.document(connection, patience)),
      workflow: this.name,
      version: this.version,
      idempotency_key: fields.idempotency_key ?? crypto.randomUUID(),
      tell_ending: this.onEnding && true,
    };
    return readRun(await connection.request("POST", "runs", { ...patience, body }));
  }

  /** @internal Oldest first, without their actions, which may be megabytes. */
  protected async runs(filters: Record<string, string>, signal?: AbortSignal): Promise<Run[]> {
    const runs: Run[] = [];
    let cursor: string | undefined;
    do {
      const query = { ...filters, workflow: this.name, with_actions: "false", limit: 100, cursor };
      const page = (await this.client.connection.request("GET", "runs", {
        query,
        signal,
      })) as Wire["RunPage"];
      runs.push(...page.items.map((run) => readRun(run)));
      cursor = (page.has_more && page.next_cursor) || undefined;
    } while (cursor);
    return runs.reverse();
  }

  async #stored(run: Run): Promise<{ version: string; stored: unknown }> {
    const path = `${pathOf("runs", run.id)}/checkpoint`;
    const answer = (await this.client.connection.request("GET", path)) as Wire["Checkpoint"];
    const version = String(answer.version ?? FIRST_VERSION);
    const route = { from: version, to: this.version, migrations: this.#migrations };
    return { version, stored: await migrated(run, unwrap(run, answer.checkpoint), route) };
  }

  async #load(run: Run): Promise<{ version: string; state: State }> {
    const { version, stored } = await this.#stored(run);
    try {
      return { version, state: await this.load(stored, run) };
    } catch (cause) {
      throw new CannotLoad(run, messageOf(cause), { cause });
    }
  }

  async #conclude(claimed: Run, state: State, lease: Lease): Promise<unknown> {
    const { connection } = this.client;
    const claim = new RunClaim(connection, claimed, lease);
    const run = claim.resumed<State, unknown>(state);
    const fail = async (error: unknown) => {
      connection.logger.warn(`hitl: run ${run.id} of ${this.name} failed.`, error);
      await this.onFailure?.(run, error);
      return lease.report("failed", { detail: describe(error) });
    };

    await lease.confirm();
    let outcome: unknown;
    try {
      outcome = await this.proceed(run, claim);
    } catch (error) {
      await claim.settle();
      // Neither a passing outage nor a lost lease may end the run for good.
      if (error instanceof Unavailable || lease.signal.aborted) throw error;
      return fail(error);
    }
    await claim.settle();
    for (const action of claim.skipped()) {
      connection.logger.warn(
        `hitl: run ${run.id} goes on without executing its approved action ${action.id}.`,
      );
    }
    if (!(outcome instanceof Park)) return lease.report("completed", recordable(outcome));
    try {
      const document = await outcome.document(connection);
      return await lease.post("park", {
        ...document,
        version: this.version,
        tell_ending: this.onEnding && true,
      });
    } catch (error) {
      const isOurMistake =
        error instanceof InvalidValue || (error instanceof Refused && error.status !== 409);
      if (isOurMistake) return fail(error);
      throw error;
    }
  }

  /** False if another process has told the application, or will. */
  async #tellEnding(id: string): Promise<boolean> {
    if (!this.onEnding) return false;
    const { connection } = this.client;
    const post = (body: Wire["Ending"]) =>
      connection.request("POST", `${pathOf("runs", id)}/ending`, { body });
    const { stored } = await this.#stored(await this.client.getRun(id));
    let run: Run;
    try {
      run = readRun(await post({ lease_s: connection.leaseSeconds }), id);
    } catch (error) {
      if (isRefusal(error, 409)) return false;
      throw error;
    }
    await this.onEnding(run, stored);
    await post({ heard: true });
    return true;
  }

  #worker(options: WorkOptions): Worker {
    const ending = (run: Run): Job => ({
      key: run.id,
      run,
      attempt: async () => ((await this.#tellEnding(run.id)) ? "told" : undefined),
    });
    const ready = (run: Run): Job => ({
      key: `${run.id} ${run.park}`,
      run,
      attempt: async () => {
        const status = (await this.resume(run.id))?.status;
        // A policy may have answered a new park already.
        return status === "completed" || status === "failed" ? status : status && "parked";
      },
    });
    // Endings come first, since they are told during a pause too.
    const list = async (signal: AbortSignal) => [
      ...(this.onEnding ? await this.runs({ ending: "due" }, signal) : []).map(ending),
      ...(await this.runs({ status: "ready" }, signal)).map(ready),
    ];
    return new Worker(this.client.connection, list, options);
  }
}
