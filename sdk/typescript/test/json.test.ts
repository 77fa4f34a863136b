import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { ExactNumber, InvalidValue, parseJson, stringifyJson } from "../src/index.ts";

/** A decimal's value, as digits and a power of ten, worked out without floats. */
function exactly(text: string): [bigint, number] {
  const [, whole, fraction = "", power = "0"] = /^(-?\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/i.exec(text) ?? [];
  let [digits, exponent] = [BigInt(whole + fraction), Number(power) - fraction.length];
  for (; digits && digits % 10n === 0n; exponent++) digits /= 10n;
  return [digits, digits ? exponent : 0];
}

test("any number keeps its value when it is read and written", async () => {
  const numbers = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?([eE][+-]?\d{1,3})?$/, {
    size: "medium",
  });
  const keeps = (text: string) => assert.deepEqual(exactly(stringifyJson(parseJson(text))), exactly(text));
  await fc.assert(fc.property(numbers, keeps), { seed: 1, numRuns: 3000 });
});

test("a number that JavaScript cannot hold cannot be rounded by accident", () => {
  for (const digits of ["9007199254740993", "0.10000000000000000001", "1e400", "1e-400"]) {
    const number = parseJson(digits);
    assert.deepEqual(number, new ExactNumber(digits));
    assert.equal(`${number}`, digits);
    for (const use of [
      Number,
      Math.round,
      JSON.stringify,
      (one: number) => one * 1,
      (one: number) => one > 1,
    ]) {
      assert.throws(() => (use as (one: unknown) => unknown)(number), InvalidValue);
    }
  }
  assert.throws(() => new ExactNumber('1,"admin":true'), InvalidValue);
});

test("what JSON would change is refused, and its place named", () => {
  const values = [
    NaN,
    Infinity,
    2 ** 53,
    -1e21,
    undefined,
    new Date(),
    new Map(),
    new Set(),
    () => 1,
    Symbol(),
  ];
  for (const value of [...values, new Uint8Array(1), new (class Money {})()]) {
    assert.throws(() => stringifyJson({ items: [value] }), { name: "InvalidValue", message: /^items\.0: / });
  }
  assert.throws(() => stringifyJson(new Array(1)), InvalidValue);
  assert.throws(() => stringifyJson({ toJSON: () => "something else" }), InvalidValue);
  const circle: unknown[] = [];
  circle.push(circle);
  assert.throws(() => stringifyJson(circle), /contains itself/);
  assert.equal(stringifyJson({ left: undefined, big: 2n ** 64n }), '{"big":18446744073709551616}');
});

test("keys that mean something to JavaScript or to the JSON library are only keys", () => {
  const text =
    '{"__proto__":{"admin":true},"constructor":1,"toJSON":2,"n":{"isLosslessNumber":true,"value":"1"}}';
  const value = parseJson(text) as { admin?: boolean };
  assert.equal(value.admin, undefined);
  assert.equal(stringifyJson(value), text);
});
