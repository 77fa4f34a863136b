/** `gate`: a function that runs only once a person has approved its input. */

import type { StandardSchemaV1 } from "@standard-schema/spec";
import { type Ask, editablePaths } from "./asks.ts";
import { Client, type WaitOptions } from "./client.ts";
import { ConfigurationError } from "./errors.ts";
import { type Step, TASK, type Task } from "./execution.ts";
import { throughJson } from "./json.ts";
import { jsonSchemaOf, validated, withDefaults } from "./schemas.ts";

/** The fields of an ask that a gate does not fill in itself. */
export type AskFields = Partial<
  Omit<Ask, "kind" | "payload" | "payload_schema" | "answer_schema" | "editable" | "attachments" | "dispatch">
>;

/** Each field is a value, or a function of the input. */
export type FieldsFrom<Input, Fields = AskFields> = {
  [Name in keyof Fields]: Fields[Name] | ((input: Input) => Fields[Name] | Promise<Fields[Name]>);
};

export type GateOptions<Given, Input = Given> = FieldsFrom<Input> & {
  /** What policies know it by. An approval of another kind never runs this function. */
  kind: string;
  /** Gives the reviewer's form, checks the input and the edits, and types the function. */
  input?: StandardSchemaV1<Given, Input>;
  /** The members that a reviewer may change. By default all if there is a schema, and otherwise none. */
  editable?: readonly (keyof NoInfer<Given> & string)[];
  /** Called again with the approved input. The function runs only if the files are then the same. */
  attachments?: (input: Input) => readonly Blob[] | Promise<readonly Blob[]>;
  timeoutMs?: number;
  client?: Client;
};

// Without `toolCallId`, a gate would pass for an AI SDK tool's `execute`, whose options are not a call's.
type CallOptions = WaitOptions & AskFields & { toolCallId?: never };

export interface Gated<Given, Result> {
  /** Asks, waits, claims, runs with the reviewer's edits, and reports. */
  (input: Given, options?: CallOptions): Promise<Result>;
  /** The request for this call, to park with a run. Nothing is sent or run. */
  ask(input: Given, fields?: AskFields): Promise<Ask>;
  readonly [TASK]: Task<unknown, Result>;
}

type Body<Input, Result> = (input: Input, step: Step) => Result | PromiseLike<Result>;

export function gate<Given, Input, Result>(
  options: GateOptions<Given, Input> & { input: StandardSchemaV1<Given, Input> },
  body: Body<Input, Result>,
): Gated<Given, Result>;
export function gate<Input, Result>(
  options: GateOptions<Input> & { input?: undefined },
  body: Body<Input, Result>,
): Gated<Input, Result>;
export function gate<Given, Input, Result>(
  options: GateOptions<Given, Input>,
  body: Body<Input, Result>,
): Gated<Given, Result> {
  const { kind, input: schema, editable, attachments, timeoutMs, client = new Client(), ...fields } = options;
  if (typeof kind !== "string" || typeof body !== "function") {
    throw new ConfigurationError(
      'A gate takes a kind and a function: gate({ kind: "refund" }, issueRefund).',
    );
  }
  if (Object.prototype.toString.call(body).endsWith("GeneratorFunction]")) {
    throw new ConfigurationError("A generator cannot be gated: its body would run after the report.");
  }
  // The payload is what the schema is given, so its transforms apply once, to what was approved.
  const convert = (payload: unknown) => validated(schema, payload, `The input of ${kind}`);
  const task: Task<Input, Result> = { kind, convert, files: attachments, run: body };

  async function ask(given: Given, more: AskFields = {}): Promise<Ask> {
    const payload_schema = jsonSchemaOf(schema);
    const payload = await withDefaults(throughJson(given ?? null), payload_schema, convert);
    const input = await convert(payload);
    return {
      title: kind, // titles go out in notifications, so by default they hold no input
      ...(await filledIn<Input, AskFields>(fields, input)),
      ...(await filledIn<Input, AskFields>(more, input)),
      kind,
      payload,
      payload_schema,
      editable: editable ? editablePaths(editable, payload) : schema && ["payload"],
      attachments: await attachments?.(input),
    };
  }

  async function call(given: Given, options: CallOptions = {}): Promise<Result> {
    const { signal, timeoutMs: own = timeoutMs, ...more } = options;
    return client.call(await ask(given, more), gated, { signal, timeoutMs: own });
  }

  const gated: Gated<Given, Result> = Object.assign(call, { ask, [TASK]: task });
  return gated;
}

/** A field that comes out `undefined` is left out, so that it hides no default. */
export async function filledIn<Input, Fields>(
  fields: FieldsFrom<Input, Fields>,
  input: Input,
): Promise<Fields> {
  const filled: [string, unknown][] = [];
  for (const [name, field] of Object.entries(fields)) {
    filled.push([name, typeof field === "function" ? await field(input) : field]);
  }
  return Object.fromEntries(filled.filter(([, value]) => value !== undefined)) as Fields;
}
