/** The last check: of the calls that waited for a person, only the approved run, once, as approved. */

import type { ModelMessage, Tool, ToolContent, ToolExecutionOptions, ToolSet } from "ai";
import { ConfigurationError, messageOf, NotApproved, NotRun } from "../errors.ts";
import { type Step, TASK, type Task } from "../execution.ts";
import { findExactNumber, isRecord, stringifyJson, throughJson } from "../json.ts";
import { type Action, approvalOf, isApproved } from "../records.ts";
import type { ResumedRun, RunClaim } from "../resumed.ts";
import { inputFor, type ParkedCall, type ToolOptions } from "./asks.ts";
import { partsOf } from "./messages.ts";
import { fateOf, modelOutput, notice, notRun, type Output, refusal, withNotice } from "./notices.ts";

type Options = ToolExecutionOptions<unknown>;
type Resumed = { run: ResumedRun<unknown>; claim: RunClaim; calls: ParkedCall[] };

const NOT_REACHED = "The AI SDK did not run it: toolApproval now denies it, or a hook changes its arguments.";
const steps = new WeakMap<object, Step>();

/** In a tool's `execute`, given its second argument: the approved action, with its receipt and files. */
export function stepOf(options: Pick<Options, "toolCallId">): Step {
  const step = steps.get(options);
  if (!step) throw new ConfigurationError("Only a call that was approved in hitl has a receipt or files.");
  return step;
}

export function own<T>(members: Record<string, T> | undefined, name: string): T | undefined {
  return members && Object.hasOwn(members, name) ? members[name] : undefined;
}

/**
 * The approvals of one stretch of an agent, from its start or a decision to its end or its next park.
 *
 * The AI SDK executes the calls that its messages say were approved before it takes its first step. Until
 * then, a tool runs only under an approval from hitl, so one that is merely written in the messages is void.
 */
export class Approvals {
  readonly #tools: ToolSet;
  readonly #options: Record<string, ToolOptions | undefined>;
  readonly #resumed?: Resumed;
  readonly #actions = new Map<string, Action>();
  readonly #unused = new Map<string, ParkedCall>();
  readonly #whyUnused = new Map<string, string>();
  #isOpen = true;

  constructor(tools: ToolSet, options: Record<string, ToolOptions | undefined>, resumed?: Resumed) {
    this.#tools = tools;
    this.#options = options;
    this.#resumed = resumed;
  }

  /** The tools, each behind the check. */
  guarded(): ToolSet {
    const guard = (name: string, tool: Tool): Tool => {
      const { execute, needsApproval } = tool;
      if (!execute) return tool;
      const guarded: Tool = {
        ...tool,
        needsApproval: typeof needsApproval === "function" ? needsApproval.bind(tool) : needsApproval,
        execute: (input, options) =>
          this.#isOpen ? this.#execute(name, tool, options) : execute.call(tool, input, options),
        toModelOutput: async (result) =>
          withNotice(await modelOutput(tool, result), this.#actions.get(result.toolCallId)?.decision),
      };
      return Object.setPrototypeOf(guarded, tool); // a spread leaves out what an instance of a class inherits
    };
    return Object.fromEntries(
      Object.entries(this.#tools).map(([name, tool]) => [name, guard(name, tool as Tool)]),
    ) as ToolSet;
  }

  /** Writes the decisions into a parked conversation, and returns it. */
  async answer(messages: ModelMessage[]): Promise<ModelMessage[]> {
    const content: ToolContent = [];
    for (const [index, call] of this.#resumed?.calls.entries() ?? []) {
      const action = this.#resumed?.run.actions[index] as Action;
      this.#actions.set(call.id, action);
      const output = await this.#outputOf(call, action, messages);
      if (output) content.push({ type: "tool-result", toolCallId: call.id, toolName: call.tool, output });
      else content.push({ type: "tool-approval-response", approvalId: call.approval, approved: true });
    }
    return [...messages, { role: "tool", content }];
  }

  /** Before each step. Reports unused approvals as not run, since they would otherwise look about to run. */
  async close(): Promise<void> {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    if (!this.#resumed) return;
    const { run, claim } = this.#resumed;
    await claim.settle();
    for (const action of claim.skipped()) {
      const task = { refusal: this.#whyUnused.get(action.id) ?? NOT_REACHED, convert() {}, run() {} };
      await run.execute(action, { [TASK]: task }).catch(() => {}); // `settle` throws what matters
    }
    await claim.settle();
  }

  /** The call's result if it has one already. Otherwise makes it ready for the AI SDK to execute. */
  async #outputOf(call: ParkedCall, action: Action, messages: ModelMessage[]): Promise<Output | undefined> {
    const tool = own(this.#tools, call.tool) as Tool;
    if (!isApproved(action) || action.status === "execute_failed") return fateOf(action);
    const payload = approvalOf(action).final_payload;
    if (action.status === "executed") {
      if (!tool || !isRecord(action.result_payload)) return fateOf(action);
      const recorded = action.result_payload.output;
      const input = await inputFor(tool, payload).catch(() => payload);
      const output = findExactNumber(recorded) && !tool.toModelOutput ? stringifyJson(recorded) : recorded;
      return withNotice(await modelOutput(tool, { toolCallId: call.id, input, output }), action.decision);
    }
    try {
      const made = partsOf(messages, "tool-call").findLast((part) => part.toolCallId === call.id);
      const request = partsOf(messages, "tool-approval-request").findLast(
        (part) => part.approvalId === call.approval,
      );
      // The AI SDK has no field for an edit. It checks the one of these against the other.
      Object.assign(made ?? {}, { input: await inputFor(tool, payload) });
      Object.assign(request ?? {}, { inputSchemaInput: throughJson(payload) });
    } catch (error) {
      this.#whyUnused.set(action.id, messageOf(error));
      return withNotice({ type: "error-text", value: notRun(messageOf(error)) }, action.decision);
    }
    this.#unused.set(call.id, call);
    return undefined;
  }

  /** The input that the AI SDK passes is not used, since its callbacks can change that in place. */
  async #execute(name: string, tool: Tool, options: Options): Promise<unknown> {
    const action = this.#actions.get(options.toolCallId);
    if (!this.#resumed || !action || this.#unused.get(options.toolCallId)?.tool !== name) {
      throw new NotRun(notRun("Nobody has approved it in hitl."));
    }
    this.#unused.delete(options.toolCallId);
    let began = false;
    const task: Task<unknown, { output: unknown }> = {
      convert: (payload) => inputFor(tool, payload),
      files: own(this.#options, name)?.attachments,
      run: async (input, step) => {
        began = true;
        const abortSignal = options.abortSignal
          ? AbortSignal.any([options.abortSignal, step.signal])
          : step.signal;
        const given = { ...options, abortSignal };
        steps.set(given, step);
        return { output: await lastOf(tool.execute?.(input, given)) };
      },
    };
    try {
      return (await this.#resumed.run.execute(action, { [TASK]: task })).output;
    } catch (cause) {
      if (!began)
        throw new NotRun(cause instanceof NotApproved ? refusal(cause.action) : notRun(messageOf(cause)));
      const told = notice(approvalOf(action));
      throw told ? new Error(`${messageOf(cause)}\n\n${told}`, { cause }) : cause;
    }
  }
}

/** A tool that yields has not run until it has been read to its end. */
async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of result as AsyncIterable<unknown>);
  return last;
}
