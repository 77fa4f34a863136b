/** The tests run against the real server that pytest starts and names in the environment. */

import assert from "node:assert/strict";
import process from "node:process";
import { type Action, Client, type ClientOptions, parseJson, type Run, stringifyJson } from "../src/index.ts";

export function setting(name: string): string {
  return process.env[name] ?? assert.fail(`${name} is not set. Run these tests with ./run test.`);
}

export function unique(name: string): string {
  return `${name}-${crypto.randomUUID()}`;
}

export function quiet(options: ClientOptions = {}): Client {
  return new Client({ logger: { warn() {} }, ...options });
}

/** A client whose requests go through `around`, which is given the path below `/v1/`. */
export function intercepted(
  around: (path: string, send: () => Promise<Response>) => Promise<Response>,
  options: ClientOptions = {},
): Client {
  return quiet({
    ...options,
    fetch: (url, init) => around(new URL(url).pathname.slice(4), () => fetch(url, init)),
  });
}

export async function api<T>(key: string, path: string, body?: unknown): Promise<T> {
  const response = await fetch(`${setting("HITL_URL")}/v1/${path}`, {
    headers: { Authorization: `Bearer ${setting(key)}` },
    ...(body ? { method: "POST", body: stringifyJson(body) } : {}),
  });
  const text = await response.text();
  assert.ok(response.ok, text);
  return parseJson(text) as T;
}

export function reviewer<T = Action>(path: string, body?: unknown): Promise<T> {
  return api("REVIEWER_KEY", path, body);
}

export function approve(action: { id: string } | undefined, more: object = {}): Promise<Action> {
  return reviewer(`actions/${action?.id}/decision`, { verdict: "approve", ...more });
}

export function reject(action: { id: string } | undefined, more: object = {}): Promise<Action> {
  return approve(action, { verdict: "reject", ...more });
}

export function runOf(id: string | undefined): Promise<Run> {
  return reviewer(`runs/${id}`);
}

export async function actionsOf(kind: string): Promise<Action[]> {
  return (await reviewer<{ items: Action[] }>(`actions?kind=${kind}`)).items;
}

export async function eventually<T>(look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; ) {
    const found = await look();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
  return assert.fail(`Still not so: ${look}`);
}

export function pending(kind: string): Promise<Action> {
  return eventually(async () => (await actionsOf(kind)).find((action) => action.status === "pending"));
}

/** Approves the next action of a kind while `call` waits for it. */
export async function approving<T>(kind: string, call: Promise<T>, more: object = {}): Promise<T> {
  return (await Promise.all([call, pending(kind).then((action) => approve(action, more))]))[0];
}

/** What a reviewer does with a run whose process has died. */
export async function retryStalled(id: string | undefined): Promise<void> {
  await eventually(async () => (await runOf(id)).status === "stalled");
  await reviewer(`runs/${id}/resolve`, { outcome: "retry" });
}

/** Has pytest do what only an admin can, to the agent whose key is `OTHER_KEY`. */
export async function admin(what: "pause" | "resume" | "rotate"): Promise<void> {
  const response = await fetch(setting("ADMIN_URL"), { method: "POST", body: what });
  assert.equal(response.status, 204);
}
