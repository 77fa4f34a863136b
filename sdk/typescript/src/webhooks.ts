/** Checks that a webhook comes from the server. */

import { Webhook } from "standardwebhooks";
import { InvalidSignature, messageOf } from "./errors.ts";
import { type Connection, pathOf } from "./http.ts";
import { parseJson } from "./json.ts";
import { type Action, type Run, readAction, readRun, textIn } from "./records.ts";

/** A verified webhook, about either an action or a run. */
export interface WebhookEvent {
  type: string;
  action?: Action;
  run?: Run;
}

// A rotated secret is picked up, but forged requests cannot spend the key's rate limit.
const REFETCH_MS = 5000;
const PATIENCE = { retryForMs: 5000 }; // the server sends a webhook again

export class Webhooks {
  readonly #connection: Connection;
  #secret?: string;
  #fetchedAt = -Infinity;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async verify(request: Request): Promise<WebhookEvent> {
    const body = await request.text();
    await this.#requireAuthentic(body, Object.fromEntries(request.headers));
    const event = parseJson(body) as { short?: boolean; data: unknown };
    const type = textIn(event, "type");
    // A receiver that refused the whole event as too large is sent one that only names its subject.
    const subject = (collection: string) =>
      event.short
        ? this.#connection.request("GET", pathOf(collection, textIn(event.data, "id")), PATIENCE)
        : event.data;
    if (type.startsWith("action.")) return { type, action: readAction(await subject("actions")) };
    return type.startsWith("run.") ? { type, run: readRun(await subject("runs")) } : { type };
  }

  async #requireAuthentic(body: string, headers: Record<string, string>): Promise<void> {
    if (this.#secret) {
      try {
        return requireSigned(this.#secret, body, headers);
      } catch (error) {
        if (performance.now() - this.#fetchedAt < REFETCH_MS) throw error;
      }
    }
    this.#fetchedAt = performance.now();
    this.#secret = textIn(await this.#connection.request("GET", "me", PATIENCE), "webhook_secret");
    requireSigned(this.#secret, body, headers);
  }
}

function requireSigned(secret: string, body: string, headers: Record<string, string>): void {
  try {
    new Webhook(secret).verify(body, headers, { jsonParse: false });
  } catch (error) {
    throw new InvalidSignature(`The webhook is not authentic: ${messageOf(error)}`);
  }
}
