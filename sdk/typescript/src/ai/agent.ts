/**
 * Parks an AI SDK agent at its tool approvals, and resumes it in any process.
 *
 * A parked agent is a stored format, so every format ever written must stay readable.
 *
 *     format 1:  {"adapter": "vercel-ai", "format": 1, "data": the caller's JSON,
 *                 "messages": the conversation as JSON text, "calls": one for each action}
 */

import type { InferToolInput, ModelMessage, ToolSet } from "ai";
import type { Abortable } from "../client.ts";
import { describe, HitlError, Unavailable } from "../errors.ts";
import { sha256 } from "../files.ts";
import { sleep } from "../http.ts";
import { throughJson } from "../json.ts";
import { type Action, hasEnded, type Run } from "../records.ts";
import { Park, type ParkFields, type ResumedRun, type RunClaim } from "../resumed.ts";
import { type FirstParkFields, Resumer, type ResumerOptions } from "../resumer.ts";
import { Approvals, own } from "./approvals.ts";
import { type ParkedCall, requireFit, type ToolOptions, toolAsk } from "./asks.ts";
import { loadMessages, storeMessages, transcriptOf } from "./messages.ts";
import { fateOf } from "./notices.ts";
import { runStretch, type Settings, type Stop, settingsOf } from "./stretch.ts";

/** How a turn stands. */
export interface Outcome<Data = unknown> {
  status: "parked" | "completed" | "failed" | "abandoned" | "cancelled";
  data: Data;
  /** The whole conversation. Once the turn has ended, it can start the next. */
  messages: ModelMessage[];
  /** The model's last words, and the agent's structured output if it has one. */
  text?: string;
  output?: unknown;
  /** Unless the turn never parked. */
  runId?: string;
  /** Why it failed. */
  reason?: string;
}

export interface DurableAgentOptions<Tools extends ToolSet, Data> extends ResumerOptions {
  /** How the calls to each tool are shown. */
  tools?: { [Name in keyof Tools]?: ToolOptions<InferToolInput<Tools[Name]>> };
  /** Hears of every turn's end, in whichever process that comes. After a crash it can hear of one twice. */
  onEnd?: (outcome: Outcome<Data>) => unknown;
}

type Turn<Data> = ({ prompt: string; messages?: never } | { messages: ModelMessage[]; prompt?: never }) &
  Omit<FirstParkFields, "idempotency_key"> &
  Omit<ParkFields, "context"> &
  (null extends Data ? unknown : { data: Data }) &
  Abortable & {
    /** Any JSON. It is kept with the run, and given to the agent's function and to `onEnd`. */
    data?: Data;
    /** Names the conversation, so that it takes no turn while an earlier one waits. It gives the `session`. */
    conversation?: string;
  };

type Agent<Tools> = { readonly settings: object; readonly tools: Tools };
type AgentSource<Tools, Data> = Agent<Tools> | ((data: Data) => Agent<Tools> | Promise<Agent<Tools>>);
type Stored<Data> = { adapter: string; format: number; data: Data; messages: string; calls: ParkedCall[] };
type Restored<Data> = Stored<Data> & { settings: Settings };

const ADAPTER = "vercel-ai";
const FORMAT = 1;
const BUSY_POLL_MS = 20;

/** A new turn was not taken, because the conversation's last one, `run`, has not ended. */
export class ConversationParked extends HitlError {
  override name = "ConversationParked";
  readonly run: Run;

  constructor(run: Run) {
    super(`This conversation waits on run ${run.id}, which is ${run.status}. Cancel it, or try again later.`);
    this.run = run;
  }
}

export class DurableAgent<Tools extends ToolSet, Data> extends Resumer<Restored<Data>> {
  readonly #agent: AgentSource<Tools, Data>;
  readonly #tools: Record<string, ToolOptions | undefined>;
  readonly #onEnd: DurableAgentOptions<Tools, Data>["onEnd"];
  readonly #busy = new Set<string | undefined>();

  constructor(options: DurableAgentOptions<Tools, Data>, agent: AgentSource<Tools, Data>) {
    const migrations = options.migrations?.map((migration) => ({
      ...migration,
      migrate: async (stored: Stored<unknown>) => {
        const data = await migration.migrate(stored.data);
        return data == null && stored.data != null ? undefined : { ...stored, data };
      },
    }));
    super({ ...options, migrations });
    if (typeof agent !== "function") settingsOf(agent);
    this.#agent = agent;
    this.#tools = (options.tools ?? {}) as Record<string, ToolOptions | undefined>;
    this.#onEnd = options.onEnd;
    if (options.onEnd) {
      this.onEnding = (run, stored) => {
        const status = run.status as Outcome["status"];
        return this.#tell(ended(checked(stored), run, { status, reason: run.result_detail ?? undefined }));
      };
    }
  }

  /** Takes one turn: runs the agent until it ends, or parks it at the calls that need approval. */
  async generate(turn: Turn<Data>): Promise<Outcome<Data>> {
    const { conversation, signal } = turn;
    if (conversation) {
      // This process's earlier turn may be about to park. Some runtimes share no promise between requests.
      while (this.#busy.has(conversation)) await sleep(BUSY_POLL_MS, signal);
      this.#busy.add(conversation);
    }
    const outcome = await this.#take(turn).finally(() => this.#busy.delete(conversation));
    if (outcome.status === "completed") await this.#onEnd?.(outcome);
    return outcome;
  }

  async #take(turn: Turn<Data>): Promise<Outcome<Data>> {
    const { title, callback_url, requested_by, signal } = turn;
    const data = throughJson(turn.data ?? null) as Data; // refused now, not after the agent has worked
    const conversation = turn.conversation ? await sha256(turn.conversation) : undefined;
    const open = conversation && (await this.runs({ conversation }, signal)).find((run) => !hasEnded(run));
    if (open) throw new ConversationParked(open);

    const settings = await this.#settings(data);
    const history = turn.messages ?? [{ role: "user", content: turn.prompt }];
    const stop = await runStretch(
      settings,
      new Approvals(settings.tools ?? {}, this.#tools),
      history,
      signal,
    );
    const { text, output, messages } = stop;
    if (!stop.waiting.length) return { status: "completed", data, messages, text, output };
    const session = turn.session ?? (conversation && `${this.name}:${conversation}`);
    const park = await this.#parkOf(stop, data, { session, requested_by });
    const patience = { signal, pauseUntil: Infinity }; // nothing else holds what this turn has done
    const run = await this.parkFirst(park, { title, callback_url, conversation }, patience);
    return { status: "parked", data, messages, text, runId: run.id };
  }

  protected async load(stored: unknown, run: Run): Promise<Restored<Data>> {
    const parked = checked<Data>(stored);
    if (parked.calls.length !== run.actions.length) throw new Error("its actions are not those of its calls");
    const settings = await this.#settings(parked.data);
    for (const [index, call] of parked.calls.entries()) {
      const { status, payload } = run.actions[index] as Action;
      if (status === "pending" || status === "approved")
        await requireFit(call, own(settings.tools, call.tool), payload);
    }
    return { ...parked, settings };
  }

  protected async proceed(run: ResumedRun<Restored<Data>, unknown>, claim: RunClaim): Promise<unknown> {
    const { settings, data, calls } = run.state;
    const approvals = new Approvals(settings.tools ?? {}, this.#tools, { run, claim, calls });
    const history = await approvals.answer(loadMessages(run.state.messages));
    const stop = await runStretch(settings, approvals, history, run.signal).catch((cause) => {
      // The run stalls, and can be retried once the model is back.
      throw isOutage(cause)
        ? new Unavailable(`The agent met an outage: ${describe(cause)}`, { cause })
        : cause;
    });
    if (stop.waiting.length) return this.#parkOf(stop, data);
    const { text, output, messages } = stop;
    await this.#tell({ status: "completed", data, messages, text, output, runId: run.id });
    return output ?? text;
  }

  /** @internal */
  protected override async onFailure(
    run: ResumedRun<Restored<Data>, unknown>,
    error: unknown,
  ): Promise<void> {
    if (!this.#onEnd) return;
    const now = await this.client.getRun(run.id);
    await this.#tell(ended(run.state, now, { status: "failed", reason: describe(error) }));
  }

  /** A run is reported only after this, so it stalls if `onEnd` throws. */
  async #tell(outcome: Outcome<Data>): Promise<void> {
    try {
      await this.#onEnd?.(outcome);
    } catch (cause) {
      throw new Unavailable(`onEnd failed with ${describe(cause)}`, { cause });
    }
  }

  async #settings(data: Data): Promise<Settings> {
    return settingsOf(
      typeof this.#agent === "function" ? await this.#agent(throughJson(data ?? null) as Data) : this.#agent,
    );
  }

  async #parkOf({ messages, waiting }: Stop, data: Data, fields: ParkFields = {}): Promise<Park> {
    const stored = storeMessages(messages);
    const context = { transcript: transcriptOf(loadMessages(stored), waiting.length) };
    const asks = waiting.map(async ({ call, tool, payload }) => {
      const options = own(this.#tools, call.tool) ?? {};
      return { ...(await toolAsk(call, tool, payload, options, this.client.connection.logger)), context };
    });
    const calls = waiting.map(({ call }) => call);
    const state: Stored<Data> = { adapter: ADAPTER, format: FORMAT, data, messages: stored, calls };
    return new Park(state, asks, fields);
  }
}

/** Makes a `ToolLoopAgent` park wherever its `toolApproval` asks for a person. */
export function durableAgent<Tools extends ToolSet, Data = unknown>(
  options: DurableAgentOptions<NoInfer<Tools>, Data>,
  agent: AgentSource<Tools, Data>,
): DurableAgent<Tools, Data> {
  return new DurableAgent(options, agent);
}

function checked<Data>(stored: unknown): Stored<Data> {
  const { adapter, format } = Object(stored);
  if (adapter !== ADAPTER) throw new Error(`it was not parked by the ${ADAPTER} adapter`);
  if (format !== FORMAT) throw new Error(`its state has format ${format}, which needs a newer client`);
  return stored as Stored<Data>;
}

/** A turn that the model did not finish. Each waiting call gets a result, so the conversation can go on. */
function ended<Data>(parked: Stored<Data>, run: Run, how: Pick<Outcome, "status" | "reason">): Outcome<Data> {
  const content = parked.calls.map(({ id, tool }, index) => {
    return {
      type: "tool-result",
      toolCallId: id,
      toolName: tool,
      output: fateOf(run.actions[index] as Action),
    } as const;
  });
  const messages: ModelMessage[] = [...loadMessages(parked.messages), { role: "tool", content }];
  return { ...how, data: parked.data, messages, runId: run.id };
}

/** Providers and the gateway mark their errors alike, and the AI SDK wraps the last after its retries. */
function isOutage(error: unknown): boolean {
  const { isRetryable, name, lastError } = Object(error);
  return isRetryable === true || name === "TimeoutError" || (lastError !== undefined && isOutage(lastError));
}
