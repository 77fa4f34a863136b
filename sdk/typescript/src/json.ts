/** JSON in which every number keeps its digits. */

import { isNumber, isSafeNumber, parse, stringify } from "lossless-json";
import { InvalidValue, messageOf } from "./errors.ts";

const DEEPEST = 200; // past the server's own limit

/**
 * A number that JavaScript cannot hold. `String(n)` gives its digits.
 *
 * Arithmetic and `Number(n)` throw, where a `bigint` or a `LosslessNumber` would be rounded.
 */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    if (typeof digits !== "string" || !isNumber(digits)) {
      throw new InvalidValue(`An ExactNumber takes the text of a JSON number, not ${String(digits)}.`);
    }
    this.digits = digits;
    Object.freeze(this);
  }

  toString(): string {
    return this.digits;
  }

  valueOf(): never {
    throw new InvalidValue(`JavaScript cannot hold ${this.digits} as a number. Use String(value).`);
  }

  toJSON(): never {
    throw new InvalidValue(`JSON.stringify cannot write ${this.digits}. Use stringifyJson.`);
  }
}

/** As `JSON.parse`, but a number that would be rounded becomes an `ExactNumber`. */
export function parseJson(text: string): unknown {
  return parse(text, null, {
    parseNumber: (digits) => (isSafeNumber(digits) ? Number(digits) : new ExactNumber(digits)),
    onDuplicateKey: ({ newValue }) => newValue,
  });
}

/** As `JSON.stringify`, but it writes `ExactNumber` and `bigint`, and refuses what JSON would change. */
export function stringifyJson(value: unknown, indent?: number): string {
  const exact = { test: (one: unknown) => one instanceof ExactNumber, stringify: String };
  return stringify(checked(value, [], false), null, indent, [exact]) as string;
}

/** The value as another process will read it. */
export function throughJson<T>(value: T): T {
  return parseJson(stringifyJson(value)) as T;
}

/** A return value as a report's `payload`, or a `detail` that says why there is none. */
export function recordable(result: unknown): { payload?: unknown; detail?: string } {
  try {
    return result === undefined ? {} : { payload: checked(result, [], true) };
  } catch (error) {
    return { detail: `The result was not stored: ${messageOf(error)}`.slice(0, 2000) };
  }
}

/** The first number in parsed JSON that JavaScript cannot hold. */
export function findExactNumber(value: unknown): ExactNumber | undefined {
  if (value instanceof ExactNumber) return value;
  return typeof value === "object" && value
    ? Object.values(value).map(findExactNumber).find(Boolean)
    : undefined;
}

/** Whether two pieces of parsed JSON are equal, in any order of members. */
export function isSame(one: unknown, other: unknown): boolean {
  if (Array.isArray(one) && Array.isArray(other)) return isSame({ ...one }, { ...other });
  if (!isRecord(one) || !isRecord(other))
    return stringifyJson({ value: one }) === stringifyJson({ value: other });
  return Object.keys({ ...one, ...other }).every(
    (key) => Object.hasOwn(one, key) && Object.hasOwn(other, key) && isSame(one[key], other[key]),
  );
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  // Not a comparison with Object.prototype, since sandboxes and test runners have several.
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** A copy that holds only JSON. A member that is `undefined` is left out, as an optional one would be. */
function checked(value: unknown, path: (string | number)[], useToJson: boolean): unknown {
  const refuse = (why: string) => new InvalidValue(`${path.length ? `${path.join(".")}: ` : ""}${why}`);
  if (path.length > DEEPEST) throw new InvalidValue("A value contains itself, or is nested too deeply.");
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw refuse(`${value} is not JSON.`);
    if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    throw refuse(`${value} may have been rounded already. Pass a bigint or an ExactNumber.`);
  }
  if (value === null || value instanceof ExactNumber) return value;
  if (["string", "boolean", "bigint"].includes(typeof value)) return value;
  if (Array.isArray(value)) return Array.from(value, (item, at) => checked(item, [...path, at], useToJson));
  if (isRecord(value)) {
    const members = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(members.map(([key, item]) => [key, checked(item, [...path, key], useToJson)]));
  }
  const { toJSON, constructor: type } = Object(value);
  if (useToJson && typeof toJSON === "function") return checked(toJSON.call(value), path, true);
  throw refuse(`${value === undefined ? "undefined" : `a ${type?.name}`} is not JSON.`);
}
