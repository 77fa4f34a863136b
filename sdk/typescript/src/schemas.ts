/** A Standard Schema as the reviewer's form, and as the check on what comes back. */

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { ConfigurationError, InvalidValue, messageOf } from "./errors.ts";
import { isRecord, isSame, parseJson, recordable, throughJson } from "./json.ts";
import { type Action, approvalOf } from "./records.ts";

export type JsonSchema = Record<string, unknown> | boolean;

/** A limit in a schema, such as `Number.MAX_VALUE`, is meant as it is written. */
export function asWritten(schema: unknown): JsonSchema {
  return parseJson(JSON.stringify(schema)) as JsonSchema;
}

/** Undefined for a library that cannot write JSON Schema. */
export function jsonSchemaOf(schema: StandardSchemaV1 | JsonSchema | undefined): JsonSchema | undefined {
  const standard: (StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>) | undefined =
    Object(schema)["~standard"];
  if (!standard) return schema as JsonSchema | undefined;
  // Without this Zod refuses `z.custom`, which is how a field takes an ExactNumber.
  const libraryOptions = standard.vendor === "zod" ? { unrepresentable: "any" } : undefined;
  try {
    return (
      standard.jsonSchema && asWritten(standard.jsonSchema.input({ target: "draft-2020-12", libraryOptions }))
    );
  } catch (cause) {
    throw new ConfigurationError(`The schema has no JSON Schema: ${messageOf(cause)}`, { cause });
  }
}

/** The schema's output for a copy of `json`, so that no transform can change the original. */
export async function validated<T>(
  schema: StandardSchemaV1<unknown, T> | undefined,
  json: unknown,
  what: string,
): Promise<T> {
  const copy = throughJson(json);
  if (!schema) return copy as T;
  let result: StandardSchemaV1.Result<T>;
  try {
    result = await schema["~standard"].validate(copy);
  } catch (cause) {
    throw new InvalidValue(`${what} does not fit its schema: ${messageOf(cause)}`, { cause });
  }
  if (!result.issues) return result.value;
  const issues = result.issues.map(({ path = [], message }) => {
    const place = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
    return place ? `${place}: ${message}` : message;
  });
  throw new InvalidValue(`${what} does not fit its schema: ${issues.join("; ")}`);
}

/** The payload with the defaults that `convert` would add, so that reviewers see them and they stay fixed. */
export async function withDefaults(
  payload: unknown,
  schema: JsonSchema | undefined,
  convert: (payload: unknown) => Promise<unknown>,
): Promise<unknown> {
  const filled = filledFrom(schema, payload);
  if (isSame(filled, payload)) return payload;
  const outputOf = async (json: unknown) => recordable(await convert(json).catch(() => undefined)).payload;
  const [before, after] = [await outputOf(payload), await outputOf(filled)];
  if (after === undefined || isSame(before, payload)) return payload;
  // A default may be meant as output, and not survive as input. One that is generated differs each time.
  return isSame(after, before) || isSame(after, filled) ? filled : payload;
}

function filledFrom(schema: unknown, value: unknown): unknown {
  const { properties, items } = Object(schema);
  if (Array.isArray(value)) return value.map((item) => filledFrom(items, item));
  if (!isRecord(value) || !isRecord(properties)) return value;
  const members = Object.entries(properties).map(([name, member]) => [
    name,
    Object.hasOwn(value, name) ? filledFrom(member, value[name]) : Object(member).default,
  ]);
  return { ...value, ...Object.fromEntries(members.filter(([, member]) => member !== undefined)) };
}

/** The answer to a question, checked and typed by `schema`. Throws `NotApproved` if there is none. */
export async function answerOf<T>(action: Action, schema: StandardSchemaV1<unknown, T>): Promise<T> {
  return validated(schema, approvalOf(action).answer, `The answer to "${action.title}"`);
}
