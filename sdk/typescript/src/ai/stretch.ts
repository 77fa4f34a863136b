/** Runs an agent from its start or a decision to its end, or to its next calls that need a person. */

import {
  type ModelMessage,
  type Tool,
  type ToolContent,
  ToolLoopAgent,
  type ToolLoopAgentSettings,
  type ToolSet,
} from "ai";
import { ConfigurationError } from "../errors.ts";
import { withDefaults } from "../schemas.ts";
import { type Approvals, own } from "./approvals.ts";
import { inputFor, type ParkedCall, schemaOf } from "./asks.ts";
import { partsOf } from "./messages.ts";
import { CallScreen } from "./model.ts";
import { notRun } from "./notices.ts";

export type Settings = ToolLoopAgentSettings<never, ToolSet>;

export interface Stop {
  text: string;
  /** The structured output, or the text. Undefined if the agent has none. */
  output: unknown;
  messages: ModelMessage[];
  waiting: { call: ParkedCall; tool: Tool; payload: unknown }[];
}

/** Refuses an agent in which an approval could not be tied to what would run. */
export function settingsOf(agent: { settings: object }): Settings {
  const settings = agent?.settings as Settings | undefined;
  if (!settings?.model)
    throw new ConfigurationError("durableAgent takes a ToolLoopAgent, or a function that returns one.");
  if (settings.prepareCall) {
    throw new ConfigurationError(
      "prepareCall could replace the tools. Give durableAgent a function of `data` instead.",
    );
  }
  if (settings.experimental_toolCallers) {
    throw new ConfigurationError(
      "With experimental_toolCallers, a tool could be called without its approval.",
    );
  }
  return settings;
}

export async function runStretch(
  settings: Settings,
  approvals: Approvals,
  history: ModelMessage[],
  abortSignal?: AbortSignal,
): Promise<Stop> {
  const screen = new CallScreen(history);
  const repair = settings.repairToolCall ?? settings.experimental_repairToolCall;
  const agent = new ToolLoopAgent<never, ToolSet>({
    ...settings,
    tools: approvals.guarded(),
    experimental_toolApprovalSecret: undefined, // an edit would break the signature, and hitl vouches instead
    prepareStep: async (step) => {
      await approvals.close();
      const prepared = await settings.prepareStep?.(step);
      return { ...prepared, model: screen.around(prepared?.model ?? step.model) };
    },
    repairToolCall:
      repair &&
      (async (broken) => {
        const { toolCallId } = broken.toolCall;
        const repaired = screen.isRefused(toolCallId) ? null : await repair(broken);
        return repaired && screen.read({ ...repaired, toolCallId });
      }),
  });
  const result = await agent.generate({ messages: history, abortSignal });
  const messages = [...history, ...result.responseMessages];
  const last = result.finalStep.response.messages;
  const requests = partsOf(last, "tool-approval-request").filter((request) => !request.isAutomatic);
  const answered = new Set(partsOf(last, "tool-result").map((part) => part.toolCallId));

  const waiting: Stop["waiting"] = [];
  const stranded: ToolContent = [];
  for (const { toolCallId, toolName, providerExecuted } of partsOf(last, "tool-call")) {
    const request = requests.find((one) => one.toolCallId === toolCallId);
    const tool = own(settings.tools, toolName) as Tool | undefined;
    if (request) {
      if (providerExecuted || !tool?.execute) {
        throw new ConfigurationError(
          `${toolName} needs approval but is not executed here, so hitl could not hold it to one.`,
        );
      }
      const call = {
        id: toolCallId,
        approval: request.approvalId,
        tool: toolName,
        schema: await schemaOf(tool),
      };
      const payload = await withDefaults(screen.inputOf(toolCallId), call.schema, (json) =>
        inputFor(tool, json),
      );
      waiting.push({ call, tool, payload });
    } else if (!providerExecuted && !answered.has(toolCallId)) {
      // As for a tool with no `execute`. The AI SDK could not resume a conversation that left it open.
      const value = notRun("Call it again, apart from calls that need approval.");
      stranded.push({ type: "tool-result", toolCallId, toolName, output: { type: "error-text", value } });
    }
  }
  if (waiting.length < requests.length) {
    throw new ConfigurationError(
      "The provider asks for approval of a call of its own, which hitl could not hold it to.",
    );
  }
  if (waiting.length && stranded.length) messages.push({ role: "tool", content: stranded });
  return { text: result.text, output: waiting.length ? undefined : outputOf(result), messages, waiting };
}

function outputOf(result: { output: unknown }): unknown {
  try {
    return result.output;
  } catch {
    return undefined; // the getter throws if the agent stopped on a tool call
  }
}
