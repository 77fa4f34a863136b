import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Webhook } from "standardwebhooks";
import { z } from "zod";
import {
  answerOf,
  CannotLoad,
  type Client,
  gate,
  InvalidValue,
  isApproved,
  Paused,
  type Run,
  Unavailable,
  type WorkflowOptions,
  workflow,
} from "../src/index.ts";
import {
  admin,
  api,
  approve,
  eventually,
  intercepted,
  quiet,
  reject,
  retryStalled,
  runOf,
  setting,
  unique,
} from "./support.ts";

const client = quiet();
const ASK = { kind: "step", title: "A step" };

/** Executes each approved action, and completes with its state. */
function steps(options: Partial<WorkflowOptions<unknown>> = {}) {
  const ran: string[] = [];
  const flow = workflow({ name: unique("steps"), client, ...options }, async (run) => {
    for (const action of run.actions.filter(isApproved)) await run.execute(action, () => ran.push(action.id));
    return run.state;
  });
  const ready = async (state: unknown = null) => {
    const run = await flow.park(state, [ASK]);
    await approve(run.actions[0]);
    return run;
  };
  return { flow, ran, ready };
}

async function webhook(run: Run, { key = "HITL_API_KEY", age = 0, short = false } = {}): Promise<Request> {
  const { webhook_secret } = await api<{ webhook_secret: string }>(key, "me");
  const data = short ? { id: run.id, status: "ready" } : await runOf(run.id);
  const body = JSON.stringify({ type: "run.ready", short, data });
  const at = Math.floor(Date.now() / 1000) - age;
  const signature = new Webhook(webhook_secret).sign("m1", new Date(at * 1000), body);
  const headers = { "Webhook-Id": "m1", "Webhook-Timestamp": String(at), "Webhook-Signature": signature };
  return new Request("http://127.0.0.1/hook", { method: "POST", body, headers });
}

describe("a workflow", { concurrency: true }, () => {
  test("parks, executes a gate with its edits, and parks again with a question", async () => {
    const pay = gate({ kind: "pay", input: z.object({ amount: z.number() }) }, ({ amount }) => amount);
    const state = z.object({ paid: z.number().optional() });
    const flow = workflow({ name: unique("twice"), state, client }, async (run) => {
      if (run.state.paid) return `${run.state.paid} for ${await answerOf(run.actions[0], z.string())}`;
      const paid = await run.execute(run.actions[0], pay);
      return run.park({ paid }, [{ kind: "why", title: "What for?", answer_schema: z.string() }]);
    });
    const run = await flow.park({}, [pay.ask({ amount: 5 })], {
      session: "chat-1",
      requested_by: "teammate",
    });
    assert.equal(await flow.resume(run.id), null);
    await approve(run.actions[0], { edited: { "payload.amount": 4 } });
    const [question] = (await flow.resume(run.id))?.actions ?? [];
    assert.deepEqual([question?.session, question?.requested_by], ["chat-1", "teammate"]);
    await approve(question, { answer: "books" });
    assert.equal((await flow.resume(run.id))?.result_payload, "4 for books");
  });

  test("refuses at once a state or an ask that would not come back", async () => {
    const { flow } = steps({ state: z.object({ at: z.string() }) });
    await assert.rejects(flow.park({ at: new Date() }, [ASK]), /at: a Date is not JSON/);
    await assert.rejects(flow.park({}, [ASK]), InvalidValue);
    await assert.rejects(flow.park({ at: "" }, [{ ...ASK, payload: [NaN] }]), InvalidValue);
    await assert.rejects(flow.park({ at: "" }, []), /one ask or more/);
  });

  test("resumes each run once, among racing crons", async () => {
    const { flow, ran, ready } = steps();
    const runs = await Promise.all([ready(), ready(), ready(), ready()]);
    const tallies = await Promise.all([flow.resumeReady(), flow.resumeReady({ concurrency: 3 })]);
    assert.equal(tallies[0].completed + tallies[1].completed, 4);
    assert.deepEqual(ran.sort(), runs.map((run) => run.actions[0]?.id).sort());
  });

  test("as a worker, wakes for a run, and finishes it though told to stop", async () => {
    const stop = new AbortController();
    const flow = workflow({ name: unique("worker"), client }, (run) =>
      run.execute(run.actions[0], () => stop.abort()),
    );
    const working = flow.work({ signal: stop.signal, concurrency: 2 });
    await approve((await flow.park(null, [ASK])).actions[0]);
    assert.equal((await working).completed, 1);
    await assert.rejects(steps({ client: quiet({ apiKey: "wrong" }) }).flow.work(), { status: 401 });
  });

  test("migrates, and leaves alone a run that it cannot load", async () => {
    const { flow, ready } = steps();
    const run = await ready({ n: 1 });
    const later = (options: Partial<WorkflowOptions<unknown>>) =>
      steps({ name: flow.name, version: 3, ...options }).flow;
    const add = (from: number, to: number) => ({
      from,
      to,
      migrate: ({ n }: { n: number }) => ({ n: n * 10 + to }),
    });
    for (const unfit of [
      later({}),
      later({ migrations: [add(1, 2), add(2, 1)] }),
      later({ migrations: [{ from: 1, to: 3, migrate() {} }] }),
      later({ migrations: [add(1, 3)], state: z.string() }),
    ]) {
      await assert.rejects(unfit.resume(run.id), CannotLoad);
    }
    assert.equal((await later({}).resumeReady()).refused, 1);
    assert.deepEqual(
      (await later({}).dryRun()).map((error) => error.run.status),
      ["ready"],
    );
    const done = await later({ migrations: [add(2, 3), add(1, 2)] }).resume(run.id);
    assert.deepEqual(done?.result_payload, { n: 123 });
  });

  test("does not resume a later park with the state of an earlier one", async () => {
    const name = unique("raced");
    const again = workflow({ name, client }, (run) => run.park("second", [ASK]));
    const run = await again.park("first", [ASK]);
    await reject(run.actions[0]);
    const slow = intercepted(async (path, send) => {
      if (path.endsWith("resume")) await approve((await again.resume(run.id))?.actions[0]);
      return send();
    });
    assert.equal(await steps({ name, client: slow }).flow.resume(run.id), null);
  });

  test("stalls on an outage, and when retried does not execute again", async () => {
    let [executions, attempts] = [0, 0];
    const flow = workflow({ name: unique("outage"), client }, async (run) => {
      const result = await run.execute(run.actions[0], () => ++executions);
      if (++attempts === 1) throw new Unavailable("The bank is down.");
      return result;
    });
    const run = await flow.park(null, [ASK]);
    await approve(run.actions[0]);
    await assert.rejects(flow.resume(run.id), Unavailable);
    await retryStalled(run.id);
    assert.deepEqual([(await flow.resume(run.id))?.result_payload, executions], [1, 1]);
  });

  test("does not look finished when its function swallows a lost claim", async () => {
    const cut = intercepted(
      (path, send) => (path.endsWith("claim") ? Promise.reject(new Error("cut")) : send()),
      { retryForMs: 0 },
    );
    const flow = workflow({ name: unique("cut"), client: cut }, (run) =>
      run.execute(run.actions[0], () => 1).catch(() => "fine"),
    );
    const run = await flow.park(null, [ASK]);
    await approve(run.actions[0]);
    await assert.rejects(flow.resume(run.id), Unavailable);
    assert.notEqual((await runOf(run.id)).status, "completed");
  });

  test("fails on an error, once its other executions have ended", async () => {
    const flow = workflow({ name: unique("fails"), client }, (run) =>
      Promise.all(run.actions.map((action) => run.execute(action, () => 1))),
    );
    const run = await flow.park(null, [ASK, ASK]);
    await Promise.all([reject(run.actions[0]), approve(run.actions[1])]);
    const failed = await flow.resume(run.id);
    assert.deepEqual([failed?.status, failed?.actions[1]?.status], ["failed", "executed"]);
    assert.match(failed?.result_detail ?? "", /^Rejected: /);
  });

  test("takes a webhook only if it is authentic and fresh, and a replay changes nothing", async () => {
    let fetched = 0;
    const counting = intercepted((path, send) => send().finally(() => (fetched += Number(path === "me"))));
    const { flow, ran, ready } = steps({ client: counting });
    const run = await ready();
    const good = await webhook(run);
    const { url, headers } = good;
    const bad = [
      await webhook(run, { key: "OTHER_KEY" }),
      await webhook(run, { age: 600 }),
      new Request(url, { method: "POST", headers, body: `${await good.clone().text()} ` }),
      new Request(url, { method: "POST", body: await good.clone().text() }),
      new Request(url),
    ];
    for (const request of bad) assert.equal((await flow.handleWebhook(request)).status, 401);
    assert.deepEqual([ran, fetched], [[], 1]);
    for (const request of [good.clone(), good.clone()])
      assert.equal((await flow.handleWebhook(request)).status, 204);
    assert.equal(ran.length, 1);
  });

  test("takes the short form of a webhook, and can answer before it resumes", async () => {
    const { flow, ran, ready } = steps();
    const request = await webhook(await ready(), { short: true });
    assert.equal((await steps().flow.handleWebhook(request.clone())).status, 204);
    const later: Promise<unknown>[] = [];
    const response = await flow.handleWebhook(request, { waitUntil: (work) => later.push(work) });
    assert.deepEqual([response.status, ran.length], [204, 0]);
    await Promise.all(later);
    assert.equal(ran.length, 1);
  });

  test("under a pause claims nothing, says so, and goes on afterwards", async () => {
    const apiKey = setting("OTHER_KEY");
    const other: Client = quiet({ apiKey });
    const { flow, ran, ready } = steps({ client: other });
    const run = await ready();
    const early = await webhook(run, { key: "OTHER_KEY" });
    await admin("pause");
    await assert.rejects(other.ask(ASK, { timeoutMs: 100 }), { name: "Paused", code: "agent_paused" });
    await assert.rejects(flow.resumeReady(), Paused);
    assert.equal((await flow.handleWebhook(early)).status, 503);
    assert.deepEqual([ran, (await runOf(run.id)).status], [[], "ready"]);
    await admin("resume");
    await admin("rotate");
    const rotated = await webhook(run, { key: "OTHER_KEY" });
    await eventually(async () => (await flow.handleWebhook(rotated.clone())).ok);
    assert.equal(ran.length, 1);
  });
});
