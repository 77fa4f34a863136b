/**
 * How a workflow's state is stored in a run's checkpoint, and brought up to its version.
 *
 * This is a stored format, shared with the Python client: every format ever written must stay readable.
 *
 *     format 1:  {"hitl_client_format": 1, "state": STATE}
 */

import { CannotLoad, describe } from "./errors.ts";
import { isRecord } from "./json.ts";
import type { Run } from "./records.ts";

export type Version = number | string;

/** Takes the state of version `from`, and returns that of version `to`. Migrations chain. */
export interface Migration {
  from: Version;
  to: Version;
  // biome-ignore lint/suspicious/noExplicitAny: the type of an old state is no longer in the code
  migrate(state: any): unknown;
}

const MARK = "hitl_client_format";
const FORMAT = 1;

export function wrap(state: unknown): unknown {
  return { [MARK]: FORMAT, state: state ?? null };
}

/** A checkpoint that was parked over plain HTTP, with no envelope, is its own state. */
export function unwrap(run: Run, checkpoint: unknown): unknown {
  if (!isRecord(checkpoint) || !(MARK in checkpoint)) return checkpoint;
  if (checkpoint[MARK] === FORMAT) return checkpoint.state;
  throw new CannotLoad(run, `its checkpoint has format ${checkpoint[MARK]}, which needs a newer client`);
}

export async function migrated(
  run: Run,
  state: unknown,
  { from, to, migrations }: { from: string; to: string; migrations: readonly Migration[] },
): Promise<unknown> {
  const path: Migration[] = [];
  for (let version = from; version !== to; ) {
    const next = migrations.find((one) => String(one.from) === version);
    if (!next || path.includes(next)) {
      throw new CannotLoad(run, `no migrations lead from its version ${from} to version ${to}`);
    }
    path.push(next);
    version = String(next.to);
  }
  for (const migration of path) {
    try {
      const before = state;
      state = await migration.migrate(before);
      if (state == null && before != null) throw new TypeError("it returned nothing, not the new state");
    } catch (cause) {
      throw new CannotLoad(
        run,
        `the migration from version ${migration.from} failed with ${describe(cause)}`,
        { cause },
      );
    }
  }
  return state;
}
