/** The client: ask, wait, execute. */

import type { StandardSchemaV1 } from "@standard-schema/spec";
import { type Ask, askDocument } from "./asks.ts";
import { ConfigurationError, isRefusal, messageOf, StillPending } from "./errors.ts";
import { type Executable, Execution, taskOf } from "./execution.ts";
import { type ClientOptions, Connection, LONG_POLL_S, type Patience, pathOf, sleep } from "./http.ts";
import { type Action, approvalOf, type Decision, type Run, readAction, readRun } from "./records.ts";
import { answerOf } from "./schemas.ts";
import { type WebhookEvent, Webhooks } from "./webhooks.ts";

export interface Abortable {
  /** Ends the waiting, with the signal's own reason. */
  signal?: AbortSignal;
}

export interface WaitOptions extends Abortable {
  /** How long to wait for a decision, or for a pause to end. By default, as long as the action lasts. */
  timeoutMs?: number;
}

const SHORTEST_POLL_MS = 500;
const WITHDRAWAL_MS = 5000;

/** A connection to a hitl server, as one agent. It holds nothing open, and needs no closing. */
export class Client {
  /** @internal */
  readonly connection: Connection;
  readonly #webhooks: Webhooks;

  constructor(options: ClientOptions = {}) {
    this.connection = new Connection(options);
    this.#webhooks = new Webhooks(this.connection);
  }

  /** Asks, waits, and then does as `execute` does. */
  call<Result>(ask: Ask, code: Executable<Result>, options: WaitOptions = {}): Promise<Result> {
    const execution = new Execution(this.connection, taskOf(code));
    return this.#asking(ask, options, (action, patience) => execution.of(action, patience), execution);
  }

  /** Asks, waits, and returns the approval, or throws `NotApproved`. It claims nothing. */
  ask(ask: Ask, options: WaitOptions = {}): Promise<Decision> {
    return this.#asking(ask, options, approvalOf);
  }

  /** Asks a question, waits, and returns the answer as its schema gives it. */
  question<Answer>(
    ask: Ask & { answer_schema: StandardSchemaV1<unknown, Answer> },
    options: WaitOptions = {},
  ): Promise<Answer> {
    return this.#asking(ask, options, (action) => answerOf(action, ask.answer_schema));
  }

  /** Puts `ask` in the queue, and returns at once. Under a key that was used before, the earlier action. */
  create(ask: Ask, { signal }: Abortable = {}): Promise<Action> {
    return this.#create(ask, { signal });
  }

  /** Claims an approved action, runs `code`, and reports. If it was executed before, the recorded result. */
  execute<Result>(action: Action, code: Executable<Result>, { signal }: Abortable = {}): Promise<Result> {
    return new Execution(this.connection, taskOf(code)).of(action, { signal });
  }

  async get(id: string, { signal }: Abortable = {}): Promise<Action> {
    return readAction(await this.connection.request("GET", pathOf("actions", id), { signal }), id);
  }

  /** The action once it is settled, or as it stands after `timeoutMs`. It outlasts any outage. */
  async waitFor(id: string, options: WaitOptions = {}): Promise<Action> {
    return this.#waitUntil(id, deadlineOf(options), options.signal);
  }

  /** Withdraws an action that is pending, or approved and not yet claimed. */
  async cancel(id: string, reason?: string): Promise<Action> {
    return readAction(await this.#withdraw(pathOf("actions", id), reason, "expired"), id);
  }

  async getRun(id: string, { signal }: Abortable = {}): Promise<Run> {
    return readRun(await this.connection.request("GET", pathOf("runs", id), { signal }), id);
  }

  /** Cancels a run that is parked, ready or stalled, and withdraws its open actions. */
  async cancelRun(id: string, reason?: string): Promise<Run> {
    return readRun(await this.#withdraw(pathOf("runs", id), reason, "cancelled"), id);
  }

  /** The event in a webhook, or `InvalidSignature`. The secret is fetched from the server. */
  verifyWebhook(request: Request): Promise<WebhookEvent> {
    return this.#webhooks.verify(request);
  }

  async #asking<T>(
    ask: Ask,
    options: WaitOptions,
    use: (settled: Action, patience: Patience) => T | Promise<T>,
    execution?: { claimed: boolean },
  ): Promise<T> {
    const { signal, timeoutMs = Infinity } = options;
    const deadline = deadlineOf(options);
    const patience = { signal, pauseUntil: deadline < Infinity ? deadline : undefined };
    const hasKey = ask.idempotency_key != null;
    const retryForMs = Math.min(this.connection.retryForMs, timeoutMs);
    let action = await this.#create(ask, { ...patience, retryForMs });
    try {
      if (action.status === "pending") action = await this.#waitUntil(action.id, deadline, signal);
      return await use(action, patience);
    } catch (error) {
      // Without a key nobody can come back for the answer, so the action is withdrawn.
      if (!hasKey && !execution?.claimed && ["pending", "approved"].includes(action.status)) {
        const why = signal?.aborted || error instanceof StillPending ? "" : ` ${messageOf(error)}`;
        const body = { reason: `The agent stopped waiting.${why}`.slice(0, 2000) };
        const path = `${pathOf("actions", action.id)}/cancel`;
        const briefly = { body, retryForMs: 0, signal: AbortSignal.timeout(WITHDRAWAL_MS) };
        await this.connection.request("POST", path, briefly).catch(() => {});
      }
      throw error;
    }
  }

  async #create(ask: Ask, patience: Patience): Promise<Action> {
    const document = await askDocument(this.connection, ask, patience);
    const body = { ...document, idempotency_key: document.idempotency_key ?? crypto.randomUUID() };
    try {
      return readAction(await this.connection.request("POST", "actions", { ...patience, body }));
    } catch (error) {
      if (isRefusal(error, 409) && error.code === "already_used") return readAction(error.document.action);
      throw error;
    }
  }

  async #waitUntil(id: string, deadline: number, signal?: AbortSignal): Promise<Action> {
    while (true) {
      const began = performance.now();
      const retryForMs = Math.max(0, deadline - began);
      const wait = Math.min(Math.floor(retryForMs / 1000), LONG_POLL_S);
      const answer = await this.connection.request("GET", pathOf("actions", id), {
        wait,
        retryForMs,
        signal,
      });
      const action = readAction(answer, id);
      if (action.status !== "pending" || performance.now() >= deadline) return action;
      // A server that is stopping answers early.
      await sleep(Math.min(began + SHORTEST_POLL_MS, deadline) - performance.now(), signal);
    }
  }

  async #withdraw(path: string, reason: string | undefined, closed: string): Promise<unknown> {
    try {
      return await this.connection.request("POST", `${path}/cancel`, { body: { reason } });
    } catch (error) {
      if (!isRefusal(error, 409) || error.document.current_status !== closed) throw error;
      return this.connection.request("GET", path);
    }
  }
}

function deadlineOf({ timeoutMs = Infinity }: WaitOptions): number {
  if (typeof timeoutMs !== "number" || !(timeoutMs >= 0)) {
    throw new ConfigurationError("timeoutMs must be a number, 0 or more.");
  }
  return performance.now() + timeoutMs;
}
