/** What the model is told about a call: its result, why it did not run, or what the reviewer changed. */

import type { Tool, ToolResultPart } from "ai";
import { recordable, stringifyJson } from "../json.ts";
import { type Action, type Decision, isApproved } from "../records.ts";

export type Output = ToolResultPart["output"];

const TIMED_OUT = "Nobody answered in time"; // how the server's comment on a decision by timeout begins

/** Why a call was not run. It covers every outcome but an approval. */
export function refusal({ decision, closed_reason }: Action): string {
  const byPerson = decision?.decided_by.type === "reviewer";
  if (closed_reason === "timeout" || (!byPerson && decision?.comment?.startsWith(TIMED_OUT))) {
    return `${TIMED_OUT}, so this call was not run. Nobody rejected it.`;
  }
  if (!decision || decision.verdict === "approve") return "This call was withdrawn, so it was not run.";
  if (decision.changes_requested) {
    return `A reviewer asked for changes, so this call was not run: ${decision.comment}`;
  }
  if (!byPerson) return "A policy does not allow this call, so it was not run. Do not try it again.";
  const reason = decision.comment ? `Their reason: ${decision.comment}` : "Do not try it again.";
  return `A reviewer rejected this call, so it was not run. ${reason}`;
}

export function notRun(why: string): string {
  return `This call was not run. ${why}`;
}

/** What is known of a call that this process does not execute, when there is no result to give. */
export function fateOf(action: Action): Output {
  if (!isApproved(action)) return { type: "execution-denied", reason: refusal(action) };
  if (action.status === "executed") {
    return withNotice(
      { type: "text", value: "This call ran, and its result is not at hand. Do not repeat it." },
      action.decision,
    );
  }
  if (action.status === "approved")
    return { type: "error-text", value: "This call was approved, but never ran." };
  const value =
    action.status === "execute_failed"
      ? `This call did not succeed: ${action.result_detail}`
      : "It is not known whether this call ran. Do not repeat it.";
  return withNotice({ type: "error-text", value }, action.decision);
}

/** What an approval adds to a tool's result. Unless told of an edit, models try the original again. */
export function notice({ edited, final_payload, comment, decided_by }: Decision): string {
  const parts = [
    edited.length > 0 &&
      `A reviewer changed the arguments to ${stringifyJson(final_payload)}. Do not repeat the original call.`,
    comment && decided_by.type === "reviewer" && `The reviewer's comment: ${comment}`,
  ];
  return parts.filter(Boolean).join(" ");
}

export function withNotice(output: Output, decision: Decision | null | undefined): Output {
  const text = decision && notice(decision);
  if (!text || output.type === "execution-denied") return output;
  if (output.type === "content") return { ...output, value: [...output.value, { type: "text", text }] };
  const value = output.type.endsWith("json") ? JSON.stringify(output.value) : output.value;
  return {
    ...output,
    type: output.type.startsWith("error") ? "error-text" : "text",
    value: `${value}\n\n${text}`,
  };
}

/** As the AI SDK passes a result to the model, but for one with a `bigint` or an `ExactNumber`. */
export async function modelOutput(
  tool: Tool | undefined,
  result: { toolCallId: string; input: unknown; output: unknown },
): Promise<Output> {
  if (tool?.toModelOutput) return tool.toModelOutput(result);
  if (typeof result.output === "string") return { type: "text", value: result.output };
  try {
    return { type: "json", value: JSON.parse(JSON.stringify(result.output) ?? "null") };
  } catch {
    const { payload, detail } = recordable(result.output);
    return { type: "text", value: detail ?? stringifyJson(payload) };
  }
}
