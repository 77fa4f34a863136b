/** A Standard Schema as the reviewer's form, and as the check on what comes back. */

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { ConfigurationError, InvalidValue, messageOf } from "./errors.ts";
import { parseJson, throughJson } from "./json.ts";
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

/** The answer to a question, checked and typed by `schema`. Throws `NotApproved` if there is none. */
export async function answerOf<T>(action: Action, schema: StandardSchemaV1<unknown, T>): Promise<T> {
  return validated(schema, approvalOf(action).answer, `The answer to "${action.title}"`);
}
