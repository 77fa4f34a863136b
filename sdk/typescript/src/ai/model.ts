/** Looks at a model's tool calls before the AI SDK does, since it rounds numbers and confuses equal ids. */

import { gateway, generateId, type LanguageModel, type ModelMessage, wrapLanguageModel } from "ai";
import { findExactNumber, parseJson } from "../json.ts";
import { partsOf } from "./messages.ts";

interface RawCall {
  toolCallId: string;
  input: string;
  providerExecuted?: boolean;
}

export class CallScreen {
  readonly #ids: Set<string>;
  readonly #inputs = new Map<string, unknown>();
  readonly #refused = new Set<string>();

  constructor(history: ModelMessage[]) {
    this.#ids = new Set(partsOf(history, "tool-call").map((call) => call.toolCallId));
  }

  /** A call's arguments as the model wrote them, before any schema or hook. */
  inputOf(toolCallId: string): unknown {
    return this.#inputs.get(toolCallId);
  }

  isRefused(toolCallId: string): boolean {
    return this.#refused.has(toolCallId);
  }

  around(model: LanguageModel): LanguageModel {
    const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
    return wrapLanguageModel({
      model: typeof model === "string" ? provider.languageModel(model) : model,
      middleware: {
        wrapGenerate: async ({ doGenerate }) => {
          const result = await doGenerate();
          const content = result.content.map((part) =>
            part.type === "tool-call" && !part.providerExecuted ? this.read(this.#withOwnId(part)) : part,
          );
          return { ...result, content };
        },
      },
    });
  }

  /** A call with a number that would be rounded gets a reason in place of JSON, which the model is shown. */
  read<Call extends RawCall>(call: Call): Call {
    let input: unknown;
    try {
      input = parseJson(call.input.trim() || "{}");
    } catch {
      return call; // the AI SDK refuses it
    }
    const number = findExactNumber(input);
    if (number) {
      this.#refused.add(call.toolCallId);
      return { ...call, input: `Not run: ${String(number)} would be rounded. Use fewer digits, or a string` };
    }
    this.#inputs.set(call.toolCallId, input);
    return call;
  }

  #withOwnId<Call extends RawCall>(call: Call): Call {
    const given = call.toolCallId;
    // The AI SDK uses ids as the keys of plain objects.
    const toolCallId = !given || this.#ids.has(given) || given in Object.prototype ? generateId() : given;
    this.#ids.add(toolCallId);
    return { ...call, toolCallId };
  }
}
