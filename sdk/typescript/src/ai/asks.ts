/** What reviewers are shown of a tool call, and whether a parked call still fits its tool. */

import { asSchema, type Tool } from "ai";
import { type Ask, editablePaths } from "../asks.ts";
import { describe, InvalidValue, messageOf } from "../errors.ts";
import { requireSendable } from "../files.ts";
import { type FieldsFrom, filledIn } from "../gate.ts";
import type { Connection } from "../http.ts";
import { findExactNumber, isRecord, isSame, throughJson } from "../json.ts";
import { asWritten } from "../schemas.ts";

type Shown = Partial<Pick<Ask, "title" | "preview" | "priority">>;

/** How calls to one tool are shown, as for `gate`. */
export type ToolOptions<Input = unknown> = FieldsFrom<Input, Shown> & {
  /** By default, the tool's name. */
  kind?: string;
  /** The arguments that a reviewer may change. By default all, or with `attachments` none. */
  editable?: readonly string[];
  attachments?: (input: Input) => readonly Blob[] | Promise<readonly Blob[]>;
};

/** A call that waits for a person, as it is stored. `schema` is its tool's at that time. */
export interface ParkedCall {
  id: string;
  approval: string;
  tool: string;
  schema: Record<string, unknown>;
}

const LONGEST_KIND = 100;
const LONGEST_TITLE = 200;

export async function schemaOf(tool: Tool): Promise<Record<string, unknown>> {
  return asWritten(await asSchema(tool.inputSchema).jsonSchema) as Record<string, unknown>;
}

/** What the tool's own schema makes of a payload. */
export async function inputFor(tool: Tool, payload: unknown): Promise<unknown> {
  const number = findExactNumber(payload);
  if (number) throw new InvalidValue(`The number ${String(number)} would be rounded.`);
  const copy = throughJson(payload);
  const result = (await asSchema(tool.inputSchema).validate?.(copy)) ?? { success: true, value: copy };
  if (result.success) return result.value;
  throw new InvalidValue(
    `The arguments do not fit the tool: ${messageOf(result.error).replace(/\s+/g, " ")}`,
  );
}

/** The title goes into notifications, and the preview outlives an edit, so by default neither has an argument. */
export async function toolAsk(
  { tool: name, schema }: ParkedCall,
  tool: Tool,
  payload: unknown,
  options: ToolOptions,
  logger: Connection["logger"],
): Promise<Ask> {
  const {
    kind = oneLine(name, LONGEST_KIND),
    attachments,
    editable = attachments && [],
    ...fields
  } = options;
  const ask: Ask = {
    kind,
    title: `Call ${kind}`,
    preview: (typeof tool.description === "string" && tool.description) || `The agent wants to call ${name}.`,
    payload,
    editable: editable ? editablePaths(editable, payload) : ["payload"],
    // Somebody else may have written it, so the server is to pass over what it cannot check, and say so.
    payload_schema: { ...schema, "x-hitl-lenient": true },
  };
  // A model can send any arguments, so an option that does not fit them falls back to the default.
  try {
    const shown = await filledIn<unknown, Shown>(fields, await inputFor(tool, payload));
    Object.assign(ask, shown, { title: oneLine(shown.title ?? "", LONGEST_TITLE) || ask.title });
  } catch (error) {
    logger.warn(`hitl: the options of ${name} do not fit a call's arguments: ${describe(error)}`);
  }
  try {
    const files = await attachments?.(await inputFor(tool, payload));
    if (files) requireSendable(files);
    return { ...ask, attachments: files };
  } catch (error) {
    logger.warn(`hitl: the attachments of ${name} do not fit a call's arguments: ${describe(error)}`);
    return { ...ask, title: `${ask.title} (its files could not be attached, so it will not run)` };
  }
}

/** Throws if a call that may yet run would fail, or mean something else, under its tool as it is now. */
export async function requireFit(call: ParkedCall, tool: Tool | undefined, payload: unknown): Promise<void> {
  const change = tool?.execute ? await changeIn(tool, call.schema, payload) : "is gone";
  if (change) {
    throw new Error(
      `the tool ${call.tool} ${change}. Resume it with the code that parked it, or withdraw the call`,
    );
  }
}

async function changeIn(
  tool: Tool,
  then: Record<string, unknown>,
  payload: unknown,
): Promise<string | undefined> {
  const now = await schemaOf(tool);
  if (isSame(then, now)) return undefined;
  const [before, after] = [Object(then.properties), Object(now.properties)];
  for (const name of Object.keys({ ...before, ...after })) {
    if (isRecord(payload) && Object.hasOwn(payload, name)) {
      if (!Object.hasOwn(after, name)) return `no longer takes the argument ${name}`;
    } else if (Object.hasOwn(before, name) && !isSame(before[name].default, after[name]?.default)) {
      return `has another default for ${name}`;
    }
  }
  return inputFor(tool, payload).then(
    () => missing(now.required, payload),
    (error) => missing(now.required, payload) ?? `no longer takes the call's arguments (${messageOf(error)})`,
  );
}

function missing(required: unknown, payload: unknown): string | undefined {
  const name = Array.isArray(required) && required.find((one) => !Object.hasOwn(Object(payload), one));
  return name ? `now needs the argument ${name}` : undefined;
}

function oneLine(text: string, longest: number): string {
  return text.replace(/\s+/g, " ").trim().slice(0, longest);
}
