/** What is sent to ask a person. */

import type { StandardSchemaV1 } from "@standard-schema/spec";
import { ConfigurationError } from "./errors.ts";
import { sha256, upload } from "./files.ts";
import type { Connection, Patience } from "./http.ts";
import { throughJson } from "./json.ts";
import type { Wire } from "./records.ts";
import { type JsonSchema, jsonSchemaOf } from "./schemas.ts";

/** One thing to ask a person: the fields of `POST /v1/actions`. */
export interface Ask
  extends Omit<Wire["Ask"], "preview" | "attachments" | "payload_schema" | "answer_schema"> {
  /** By default, the title. */
  preview?: Wire["Ask"]["preview"];
  attachments?: readonly Blob[];
  payload_schema?: StandardSchemaV1 | JsonSchema;
  /** Makes it a question. */
  answer_schema?: StandardSchemaV1 | JsonSchema;
}

const DIGESTED = "sha256:";
const LONGEST_SESSION = 200;

/** The ask as it is sent, once its files are on the server. */
export async function askDocument(
  connection: Connection,
  ask: Ask,
  patience: Patience,
): Promise<Wire["Ask"]> {
  const { attachments, ...fields } = ask;
  const answer_schema = jsonSchemaOf(ask.answer_schema);
  if (ask.answer_schema !== undefined && answer_schema === undefined) {
    throw new ConfigurationError("A question's schema must support Standard JSON Schema, as Zod 4 does.");
  }
  const document = throughJson({
    ...fields,
    preview: ask.preview ?? ask.title,
    payload_schema: jsonSchemaOf(ask.payload_schema),
    answer_schema,
  });
  return {
    ...document,
    session: await sessionOf(ask.session),
    attachments: attachments && (await upload(connection, attachments, patience)),
  };
}

/** Any id as a `session` that the server takes. A blank one is none, or unset variables would share one. */
export async function sessionOf(id: string | null | undefined): Promise<string | undefined> {
  if (!id?.trim()) return undefined;
  const isPrintable = !/[\p{C}\p{Z}]/u.test(id.replaceAll(" ", ""));
  if (isPrintable && [...id].length <= LONGEST_SESSION && !id.startsWith(DIGESTED)) return id;
  // UTF-8 would make all half surrogate pairs alike.
  return DIGESTED + (await sha256(id.isWellFormed() ? id : JSON.stringify(id)));
}

/** The `editable` paths of those named members that the payload has. */
export function editablePaths(names: readonly string[], payload: unknown): string[] {
  const present = names.filter((name) => Object.hasOwn(Object(payload), name));
  return present.map((name) => `payload.${name.replace(/[\\.]/g, "\\$&")}`);
}
