/** Requests to `/v1`, repeated until they are answered. Each one that the client makes is safe to repeat. */

import { BadResponse, ConfigurationError, messageOf, Paused, Refused, Unavailable } from "./errors.ts";
import { isRecord, parseJson, stringifyJson } from "./json.ts";

export const LONG_POLL_S = 25; // under the idle limit of common proxies
const ANSWER_MS = 30_000;
const GRACE_MS = 2000;
const FIRST_BACKOFF_MS = 200;
const LONGEST_BACKOFF_MS = 5000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface ClientOptions {
  /** By default `HITL_URL`, read when it is needed. */
  url?: string;
  /** By default `HITL_API_KEY`, read when it is needed. */
  apiKey?: string;
  /** How long a request is repeated. By default two minutes. */
  retryForMs?: number;
  /** How soon a process that dies is missed. By default 120. */
  leaseSeconds?: number;
  /** In place of the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** Hears of trouble that no caller would, such as a run that fails in a worker. By default `console`. */
  logger?: { warn(message: string, cause?: unknown): void };
}

export interface Patience {
  signal?: AbortSignal;
  retryForMs?: number;
  /** Until when a pause is waited out, by `performance.now()`. By default, as long as an outage. */
  pauseUntil?: number;
}

interface RequestOptions extends Patience {
  body?: unknown;
  query?: Record<string, string | number | undefined>;
  wait?: number;
  asBytes?: boolean;
}

type Method = "GET" | "POST";

export function pathOf(collection: string, id: string): string {
  if (typeof id !== "string" || /^\.*$/.test(id)) throw new ConfigurationError(`"${id}" is not an id.`);
  return `${collection}/${encodeURIComponent(id)}`;
}

/** Rejects with the signal's reason if it is aborted first. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      signal?.aborted ? reject(signal.reason) : resolve();
    };
    const timer = setTimeout(end, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS));
    signal?.addEventListener("abort", end);
  });
}

export class Connection {
  readonly retryForMs: number;
  readonly leaseSeconds: number;
  readonly logger: NonNullable<ClientOptions["logger"]>;
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    const { retryForMs = 120_000, leaseSeconds = 120, logger = console } = options;
    if (!Number.isInteger(leaseSeconds) || leaseSeconds < 1 || leaseSeconds > 86_400) {
      throw new ConfigurationError("leaseSeconds must be a whole number, from 1 to 86,400.");
    }
    if (!(retryForMs >= 0)) throw new ConfigurationError("retryForMs must be a number, 0 or more.");
    this.retryForMs = retryForMs;
    this.leaseSeconds = leaseSeconds;
    this.logger = logger;
    this.#options = options;
  }

  /** The server's JSON answer. `path` follows `/v1/`. A body of bytes is sent as it is. */
  async request(method: Method, path: string, options: RequestOptions = {}): Promise<unknown> {
    const { body, signal, wait = 0, retryForMs = this.retryForMs } = options;
    const giveUpAt = performance.now() + retryForMs;
    const url = new URL(`${this.#baseUrl()}/v1/${path}`);
    for (const [name, value] of Object.entries({ ...options.query, wait: wait || undefined })) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const isBytes = body instanceof ArrayBuffer;
    const init: RequestInit = {
      method,
      redirect: "manual",
      cache: "no-store", // frameworks such as Next.js put a cache in `fetch`
      headers: {
        Authorization: `Bearer ${this.#key()}`,
        Accept: "application/json",
        "Content-Type": isBytes ? "application/octet-stream" : "application/json",
      },
      body: isBytes || body === undefined ? body : stringifyJson(body),
    };

    for (let backoff = FIRST_BACKOFF_MS; ; backoff = Math.min(backoff * 2, LONGEST_BACKOFF_MS)) {
      signal?.throwIfAborted();
      const answer = await this.#send(url, init, ANSWER_MS + wait * 1000, signal);
      if (answer.response?.status === 200 && options.asBytes) return answer.bytes;
      if (answer.response && !isTemporary(answer.response.status)) return documentOf(url, answer);
      signal?.throwIfAborted();

      const problem = problemOf(url, answer);
      const until = problem instanceof Paused ? (options.pauseUntil ?? giveUpAt) : giveUpAt;
      const left = until - performance.now();
      const asked = retryAfterMs(answer.response);
      if (left <= asked) throw problem;
      await sleep(Math.min(left, asked + backoff * (0.5 + Math.random() / 2)), signal);
    }
  }

  async #send(url: URL, init: RequestInit, withinMs: number, signal?: AbortSignal): Promise<Answer> {
    const stop = new AbortController();
    const stopIn = (ms: number) => setTimeout(() => stop.abort(new Error("no answer in time")), ms);
    const timers = [stopIn(withinMs)];
    // A change gets a moment to be answered, so that the caller can undo what it made.
    const onAbort = () => timers.push(stopIn(init.method === "POST" ? GRACE_MS : 0));
    signal?.addEventListener("abort", onAbort);
    try {
      const response = await (this.#options.fetch ?? fetch)(url.href, { ...init, signal: stop.signal });
      return { response, bytes: await response.arrayBuffer() };
    } catch (failure) {
      return { failure };
    } finally {
      timers.forEach(clearTimeout);
      signal?.removeEventListener("abort", onAbort);
    }
  }

  #baseUrl(): string {
    const url = (this.#options.url || fromEnvironment("HITL_URL")).trim().replace(/\/+$/, "");
    if (/^https?:\/\/[^/@?#]+(\/[^?#]*)?$/i.test(url) && URL.canParse(url)) return url;
    throw new ConfigurationError("Set HITL_URL to the server's address, such as https://hitl.example.com.");
  }

  #key(): string {
    const key = (this.#options.apiKey || fromEnvironment("HITL_API_KEY")).trim();
    if (/^[ -~]+$/.test(key)) return key;
    throw new ConfigurationError("Set HITL_API_KEY to a key made by `hitl key add --agent NAME`.");
  }
}

interface Answer {
  response?: Response;
  bytes?: ArrayBuffer;
  failure?: unknown;
}

function fromEnvironment(name: string): string {
  return (
    (globalThis as { process?: { env?: Record<string, string | undefined> } }).process?.env?.[name] ?? ""
  );
}

function isTemporary(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

function parsed({ bytes }: Answer): Record<string, unknown> | undefined {
  try {
    const document = parseJson(new TextDecoder().decode(bytes));
    return isRecord(document) ? document : undefined;
  } catch {
    return undefined;
  }
}

function documentOf(url: URL, answer: Answer): Record<string, unknown> {
  const [status, document] = [answer.response?.status ?? 0, parsed(answer)];
  if (document && (status === 200 || status === 201)) return document;
  if (status >= 400 && typeof document?.error === "string") throw new Refused(status, document);
  const type = answer.response?.headers.get("Content-Type") ?? "no content type";
  throw new BadResponse(
    `${url.origin} answered HTTP ${status} (${type}), which is not hitl's API. ` +
      "Check HITL_URL, and any proxy on the way.",
  );
}

function problemOf(url: URL, answer: Answer): Unavailable {
  const { response, failure } = answer;
  const { error, message } = (response?.status === 429 && parsed(answer)) || {};
  if (error === "agent_paused" || error === "too_many_pending") return new Paused(error, String(message));
  const why = response ? `HTTP ${response.status}` : messageOf(Object(failure).cause ?? failure);
  return new Unavailable(`${url.origin} is not available (${why}).`, { cause: failure });
}

function retryAfterMs(response: Response | undefined): number {
  const text = response?.headers.get("Retry-After")?.trim() ?? "";
  return /^\d+$/.test(text) ? Number(text) * 1000 : Math.max(0, Date.parse(text) - Date.now()) || 0;
}
