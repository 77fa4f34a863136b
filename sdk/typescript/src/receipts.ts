/** For the service behind a tool: check that a person approved what an agent asks of it. */

import {
  createLocalJWKSet,
  createRemoteJWKSet,
  errors,
  type JSONWebKeySet,
  type JWTVerifyGetKey,
  jwtVerify,
} from "jose";
import { ConfigurationError, HitlError, messageOf, Unavailable } from "./errors.ts";
import { parseJson } from "./json.ts";
import type { Wire } from "./records.ts";

/** A receipt is not authentic, has expired, or is not for this. Do nothing. */
export class InvalidReceipt extends HitlError {
  override name = "InvalidReceipt";
}

/** What was approved. Execute `payload` at most once for each `jti`. */
export interface Receipt {
  jti: string;
  agent: string;
  kind: string;
  payload: unknown;
  decided_by: Wire["Party"];
  approvers: string[];
  preview_sha256: string;
  attachments: string[];
}

export interface Expected {
  kind: string;
  agent?: string;
  /** Also takes an approval by a policy, a standing approval or a timeout. */
  acceptPolicy?: boolean;
}

const CLAIMS = [
  "exp",
  "jti",
  "agent",
  "kind",
  "payload",
  "decided_by",
  "approvers",
  "preview_sha256",
  "attachments",
];
// A new key is picked up, but forged receipts cannot flood the server.
const FETCHING = { cacheMaxAge: 300_000, cooldownDuration: 5000, timeoutDuration: 10_000 };

/** Checks the receipts of the server whose base URL is `issuer`. */
export class Verifier {
  readonly #issuer: string;
  readonly #keys: JWTVerifyGetKey;

  /** `keys` is the server's parsed `/.well-known/jwks.json`, or an address for it that is not under `issuer`. */
  constructor(issuer: string, { keys }: { keys?: JSONWebKeySet | string } = {}) {
    try {
      this.#issuer = issuer.trim().replace(/\/+$/, "");
      keys ??= `${this.#issuer}/.well-known/jwks.json`;
      this.#keys =
        typeof keys === "string" ? createRemoteJWKSet(new URL(keys), FETCHING) : createLocalJWKSet(keys);
    } catch (cause) {
      throw new ConfigurationError(
        "A verifier needs hitl's base URL, and `keys` must be a URL or parsed JSON.",
        { cause },
      );
    }
  }

  /** Throws `InvalidReceipt`, or `Unavailable` if the keys cannot be fetched. It remembers no `jti`. */
  async verify(receipt: string, expected: Expected): Promise<Receipt> {
    const { jti, agent, kind, payload, decided_by, approvers, preview_sha256, attachments } =
      await this.#claims(receipt);
    if (kind !== expected.kind) {
      throw new InvalidReceipt(`The receipt is for the kind "${kind}", not "${expected.kind}".`);
    }
    if (agent !== (expected.agent ?? agent)) {
      throw new InvalidReceipt(`The receipt is for the agent "${agent}", not "${expected.agent}".`);
    }
    if (decided_by.type !== "reviewer" && !(decided_by.type === "policy" && expected.acceptPolicy === true)) {
      throw new InvalidReceipt(`No person approved this: the ${decided_by.type} "${decided_by.name}" did.`);
    }
    return {
      jti,
      agent,
      kind,
      payload: parseJson(payload),
      decided_by,
      approvers,
      preview_sha256,
      attachments,
    };
  }

  async #claims(receipt: string): Promise<Receipt & { payload: string }> {
    const key: JWTVerifyGetKey = async (header, token) => {
      try {
        return await this.#keys(header, token);
      } catch (cause) {
        if (cause instanceof errors.JWKSNoMatchingKey || cause instanceof errors.JWKSMultipleMatchingKeys)
          throw cause;
        throw new Unavailable(`The keys of ${this.#issuer} could not be fetched: ${messageOf(cause)}`, {
          cause,
        });
      }
    };
    try {
      const checks = { algorithms: ["EdDSA"], issuer: this.#issuer, requiredClaims: CLAIMS };
      return (await jwtVerify<Receipt & { payload: string }>(receipt, key, checks)).payload;
    } catch (cause) {
      if (cause instanceof Unavailable) throw cause;
      throw new InvalidReceipt(`The receipt is not valid: ${messageOf(cause)}.`, { cause });
    }
  }
}
