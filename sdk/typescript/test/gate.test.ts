import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { z } from "zod";
import {
  AlreadyUsed,
  ConfigurationError,
  ExactNumber,
  Expired,
  type GateOptions,
  gate,
  InvalidValue,
  NotRun,
  StillPending,
  Unavailable,
} from "../src/index.ts";
import { InvalidReceipt, Verifier } from "../src/receipts.ts";
import {
  actionsOf,
  approve,
  approving,
  eventually,
  intercepted,
  pending,
  quiet,
  reject,
  setting,
  unique,
} from "./support.ts";

const client = quiet();
const Payment = z.object({ to: z.string(), amount: z.number().positive() });
type Payment = z.infer<typeof Payment>;
const TO_ANN = { to: "ann", amount: 5 };

function payments(options: Partial<GateOptions<Payment>> = {}) {
  const [kind, ran] = [unique("pay"), [] as Payment[]];
  const pay = gate({ client, ...options, kind, input: options.input ?? Payment }, (payment) => {
    ran.push(payment);
    return `paid ${payment.amount}`;
  });
  return { kind, ran, pay, latest: async () => (await actionsOf(kind))[0] };
}

describe("a gate", { concurrency: true }, () => {
  test("shows its schema, runs with the edits, and reports", async () => {
    const { kind, ran, pay, latest } = payments({ title: ({ to }) => `Pay ${to}`, editable: ["amount"] });
    const call = pay(TO_ANN, { session: "x".repeat(300), requested_by: "teammate" });
    const asked = await pending(kind);
    assert.deepEqual(
      [asked.title, asked.editable, asked.requested_by, ran],
      ["Pay ann", ["payload.amount"], "teammate", []],
    );
    assert.match(asked.session ?? "", /^sha256:[0-9a-f]{64}$/);
    await assert.rejects(approve(asked, { edited: { "payload.amount": -1 } }), /payload\.amount/);
    await approve(asked, { edited: { "payload.amount": 3 } });
    assert.equal((await call) satisfies string, "paid 3");
    assert.deepEqual(ran, [{ to: "ann", amount: 3 }]);
    assert.equal((await latest())?.result_payload, "paid 3");
  });

  test("applies a transform once, to what was approved, whatever the caller changes meanwhile", async () => {
    const input = Payment.extend({ amount: z.number().transform((euros) => euros * 100) });
    const { kind, ran, pay } = payments({ input });
    const given = { ...TO_ANN };
    const call = pay(given);
    given.to = "eve";
    assert.deepEqual((await pending(kind)).payload, TO_ANN);
    await approving(kind, call);
    assert.deepEqual(ran, [{ to: "ann", amount: 500 }]);
  });

  test("shows its defaults, so that later code cannot change what was approved", async () => {
    const kind = unique("order");
    const order = (unit: string) => {
      const line = z.object({ count: z.number().default(unit.length), cents: z.number().default(2) });
      const input = z.object({
        unit: z.string().default(unit),
        lines: z.array(line.transform(({ count, cents }) => count * cents)),
      });
      return gate({ kind, input, client }, (given) => given);
    };
    const action = await approve(await client.create(await order("EUR").ask({ lines: [{}] })));
    assert.deepEqual(action.payload, { unit: "EUR", lines: [{ count: 3, cents: 2 }] });
    assert.deepEqual(await client.execute(action, order("GOLD")), { unit: "EUR", lines: [6] });
  });

  test("leaves out a default that would mean something else as input", async () => {
    const cents = z.number().overwrite((euros) => euros * 100);
    for (const field of [cents.default(500), z.date().default(new Date(0))]) {
      const { payload } = await gate({ kind: "k", input: z.object({ field }) }, () => {}).ask({});
      assert.deepEqual(payload, {});
    }
  });

  test("runs what the server granted, and not the caller's copy of the action", async () => {
    const { ran, pay } = payments();
    const action = await approve(await client.create(await pay.ask(TO_ANN)));
    await assert.rejects(client.execute(action, payments().pay), ConfigurationError);
    Object.assign(action.decision?.final_payload ?? {}, { amount: 500 });
    await client.execute(action, pay);
    assert.deepEqual(ran, [TO_ANN]);
  });

  test("asks nothing about input that does not fit", async () => {
    const { pay, latest } = payments();
    await assert.rejects(pay({ to: "ann", amount: -1 }), { name: "InvalidValue", message: /amount: / });
    await assert.rejects(pay({ to: "ann", amount: 2 ** 53 }), /rounded already/);
    // @ts-expect-error: the schema types the function
    await assert.rejects(pay({ to: 1, amount: 1 }), InvalidValue);
    assert.equal(await latest(), undefined);
    assert.throws(() => gate({ kind: "k" }, async function* () {}), ConfigurationError);
  });

  for (const [name, amount, edit] of [
    ["a rule that the server cannot know", z.number().refine((one) => one !== 13), 13],
    ["a number that JavaScript cannot hold", z.number(), new ExactNumber("9007199254740993")],
    [
      "such a number, though the schema coerces",
      z.coerce.number<number>(),
      new ExactNumber("0.10000000000000000001"),
    ],
  ] as const) {
    test(`does not run an edit with ${name}`, async () => {
      const { kind, ran, pay, latest } = payments({ input: Payment.extend({ amount }) });
      await assert.rejects(
        approving(kind, pay(TO_ANN), { edited: { "payload.amount": edit } }),
        InvalidValue,
      );
      assert.deepEqual([ran, (await latest())?.status], [[], "expired"]);
    });
  }

  test("passes an exact number to a function that takes one, and into its receipt", async () => {
    const amount = z.custom<number | ExactNumber>(
      (one) => typeof one === "number" || one instanceof ExactNumber,
    );
    const [kind, exact] = [unique("wire"), new ExactNumber("12345678901234567890.01")];
    const input = z.object({ amount: amount.meta({ type: "number" }) });
    const wire = gate({ kind, input, client }, async ({ amount }, step) => [
      String(amount),
      await step.receipt(),
    ]);
    const [digits, receipt = ""] = await approving(kind, wire({ amount: 1 }), {
      edited: { "payload.amount": exact },
    });
    assert.equal(digits, exact.digits);

    const url = setting("HITL_URL");
    const verifier = new Verifier(url);
    const verified = await verifier.verify(receipt, { kind, agent: "billing-bot" });
    assert.deepEqual([verified.payload, verified.approvers], [{ amount: exact }, ["reviewer"]]);
    const [header, claims = "", signature] = receipt.split(".");
    const forged = [header, `${claims.slice(0, 40)}AAAA${claims.slice(44)}`, signature].join(".");
    for (const bad of [forged, `${btoa('{"alg":"none"}').replaceAll("=", "")}.${claims}.`, "", "a.b.c"]) {
      await assert.rejects(verifier.verify(bad, { kind }), InvalidReceipt);
    }
    await assert.rejects(verifier.verify(receipt, { kind: "other" }), /for the kind/);
    await assert.rejects(verifier.verify(receipt, { kind, agent: "other" }), /for the agent/);
    const keys = await (await fetch(`${url}/.well-known/jwks.json`)).json();
    assert.equal((await new Verifier(`${url}/`, { keys }).verify(receipt, { kind })).jti, verified.jti);
    await assert.rejects(new Verifier(`${url}/other`, { keys }).verify(receipt, { kind }), InvalidReceipt);
    await assert.rejects(new Verifier(`${url}/other`).verify(receipt, { kind }), Unavailable);
  });

  test("gets a receipt from a policy, which a service takes only if it says so", async () => {
    const receipt = await gate({ kind: "automatic", client }, (_: null, step) => step.receipt())(null);
    const verifier = new Verifier(setting("HITL_URL"));
    await assert.rejects(verifier.verify(receipt, { kind: "automatic" }), /No person approved/);
    assert.ok(await verifier.verify(receipt, { kind: "automatic", acceptPolicy: true }));
  });

  test("throws typed errors for a no, a withdrawal and a timeout", async () => {
    const { kind, ran, pay, latest } = payments();
    const no = { name: "Rejected", comment: "Too much.", changesRequested: true };
    const answer = { comment: "Too much.", changes_requested: true };
    await Promise.all([assert.rejects(pay(TO_ANN), no), pending(kind).then((one) => reject(one, answer))]);
    await Promise.all([
      assert.rejects(pay(TO_ANN), Expired),
      pending(kind).then(({ id }) => client.cancel(id)),
    ]);
    await assert.rejects(pay(TO_ANN, { timeoutMs: 50 }), StillPending);
    assert.deepEqual([ran, (await latest())?.closed_reason], [[], "cancelled"]);
  });

  test("with a key, comes back for its answer, and runs once however many call", async () => {
    const { kind, ran, pay } = payments({ idempotency_key: unique("key") });
    await assert.rejects(pay(TO_ANN, { timeoutMs: 0 }), StillPending);
    await approve(await pending(kind));
    for (const call of await Promise.allSettled([pay(TO_ANN), pay(TO_ANN), pay(TO_ANN)])) {
      assert.ok(call.status === "fulfilled" || call.reason instanceof AlreadyUsed);
    }
    assert.deepEqual([await pay(TO_ANN), ran], ["paid 5", [TO_ANN]]);
  });

  for (const [moment, status] of [
    [/^actions$/, "expired"],
    [/^actions\/[^/]+$/, "expired"],
    [/claim$/, "execute_failed"],
  ] as const) {
    test(`aborted during the request ${moment}, runs nothing and leaves nothing open`, async () => {
      const stop = new AbortController();
      const aborting = intercepted(async (path, send) => {
        const sent = send();
        if (/^actions$|claim$/.test(path)) await sent; // a change is made, and its answer not yet read
        if (moment.test(path)) stop.abort();
        return sent;
      });
      const { kind, ran, pay, latest } = payments({ client: aborting });
      const call = assert.rejects(pay(TO_ANN, { signal: stop.signal }), { name: "AbortError" });
      await (status === "expired" ? call : approving(kind, call));
      assert.deepEqual([ran, (await latest())?.status], [[], status]);
      if (status !== "expired") assert.match((await latest())?.result_detail ?? "", /^NotRun: /);
    });
  }

  test("aborted while it runs, tells the function and still reports", async () => {
    const [kind, stop] = [unique("long"), new AbortController()];
    const long = gate({ kind, client }, (_: null, step) => {
      stop.abort();
      return { aborted: step.signal.aborted, at: new Date(0) };
    });
    await approving(kind, long(null, { signal: stop.signal }));
    assert.deepEqual((await actionsOf(kind))[0]?.result_payload, {
      aborted: true,
      at: "1970-01-01T00:00:00.000Z",
    });
  });

  test("reports what it cannot store, and never says of a function that ran that it did not", async () => {
    const kind = unique("odd");
    const odd = gate({ kind, client }, (fails: boolean) =>
      fails ? Promise.reject(new NotRun("Inner.")) : NaN,
    );
    assert.ok(Number.isNaN(await approving(kind, odd(false))));
    await assert.rejects(approving(kind, odd(true)), NotRun);
    assert.deepEqual(
      (await actionsOf(kind)).map((one) => [one.status, one.result_detail]),
      [
        ["execute_failed", "It threw NotRun: Inner."],
        ["executed", "The result was not stored: NaN is not JSON."],
      ],
    );
  });

  test("runs only with the files that were shown", async () => {
    const disk = { "a.txt": "To pay: 5", "b.txt": "To pay: 500" } as Record<string, string>;
    const kind = unique("send");
    const attachments = ({ name }: { name: string }) => [new File([disk[name] ?? ""], name)];
    const send = gate({ kind, client, attachments, editable: ["name"] }, async (_, step) => {
      const [file] = await step.files();
      return [file?.name, await file?.text()];
    });
    assert.deepEqual(await approving(kind, send({ name: "a.txt" })), ["a.txt", "To pay: 5"]);
    await assert.rejects(
      approving(kind, send({ name: "a.txt" }), { edited: { "payload.name": "b.txt" } }),
      NotRun,
    );
    assert.equal(
      (await actionsOf(kind))[0]?.result_detail,
      "NotRun: b.txt is not the file that was approved.",
    );
  });
});

test("a gate keeps its lease for as long as the function runs", async () => {
  let renewals = 0;
  const counting = intercepted(
    (path, send) => send().finally(() => (renewals += Number(path.endsWith("renew")))),
    { leaseSeconds: 3 },
  );
  const kind = unique("slow");
  const slow = gate({ kind, client: counting }, async (_: null, { action }) => {
    await eventually(() => renewals > 3);
    return (await client.get(action.id)).status;
  });
  assert.equal(await approving(kind, slow(null)), "executing");
});

test("a question returns its answer as the schema gives it", async () => {
  const kind = unique("when");
  const answer_schema = z.iso.date().transform((day) => new Date(day));
  const day = await approving(kind, client.question({ kind, title: "When?", answer_schema }), {
    answer: "2027-01-05",
  });
  assert.equal(day.getUTCDate(), 5);
});

test("wrong settings are named", async () => {
  await assert.rejects(quiet({ url: "hitl.internal" }).get("a"), /Set HITL_URL/);
  await assert.rejects(quiet({ apiKey: "two\nlines" }).get("a"), /Set HITL_API_KEY/);
  await assert.rejects(quiet({ apiKey: "wrong" }).get("a"), { name: "Refused", status: 401 });
  await assert.rejects(client.waitFor("a", { timeoutMs: NaN }), ConfigurationError);
  assert.throws(() => quiet({ leaseSeconds: 0.5 }), ConfigurationError);
});
