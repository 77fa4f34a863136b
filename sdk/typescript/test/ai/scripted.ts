import { MockLanguageModelV4 } from "ai/test";

/** An id, a tool, and its arguments or their text. */
export type Call = readonly [id: string, tool: string, input: unknown];

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** Makes each turn's calls, and then repeats what the tools said, a line for each. */
export function scripted(turns: readonly (readonly Call[])[], beforeTurn = (_turn: number) => {}) {
  return new MockLanguageModelV4({
    supportedUrls: { "*/*": [/./] }, // so that nothing is downloaded
    doGenerate: async ({ prompt }) => {
      const turn = prompt.filter((message) => message.role === "assistant").length;
      beforeTurn(turn);
      const calls = (turns[turn] ?? []).map(([toolCallId, toolName, input]) => {
        return {
          type: "tool-call",
          toolCallId,
          toolName,
          input: typeof input === "string" ? input : JSON.stringify(input),
        } as const;
      });
      const heard = prompt
        .flatMap((message) => (message.role === "tool" ? message.content : []))
        .map((part) => JSON.stringify(part.type === "tool-result" && part.output));
      return {
        content: calls.length ? calls : [{ type: "text", text: heard.join("\n") || "Done." }],
        finishReason: { unified: calls.length ? "tool-calls" : "stop", raw: undefined },
        usage,
        warnings: [],
      };
    },
  });
}
