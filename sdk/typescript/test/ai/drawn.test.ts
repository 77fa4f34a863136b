/** Draws agents and their reviewers' decisions from a seed, plays them out, and checks what ran. */

import assert from "node:assert/strict";
import process from "node:process";
import { describe, test } from "node:test";
import { ToolLoopAgent, tool } from "ai";
import * as fc from "fast-check";
import { z } from "zod";
import { durableAgent } from "../../src/ai/index.ts";
import { type Action, type Client, isApproved, Unavailable } from "../../src/index.ts";
import { approve, intercepted, quiet, reject, retryStalled, reviewer, runOf, unique } from "../support.ts";
import { type Call, scripted } from "./scripted.ts";

const IDS = ["unique", "per turn", "empty", "same", "inherited"] as const;
const HOOKS = ["none", "changing in place", "refining", "switching the model"] as const;
const AGENTS = Number(process.env.DRAWN_AGENTS ?? IDS.length * HOOKS.length);

// From few values, so that calls repeat. `look` is not gated, `tip` is approved by the agent's own rule, and
// `helper` is a sub-agent with a gated payment of its own, which cannot park and so must never be made.
const drawnCall = fc.record({
  tool: fc.constantFrom("pay", "pay", "pay", "look", "tip", "helper", "unknown"),
  input: fc.record({ to: fc.constantFrom("ann", "bob"), amount: fc.constantFrom(1, 2) }),
});
const drawnPlan = fc.record({
  turns: fc.array(fc.array(drawnCall, { minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 3 }),
  verdicts: fc.array(fc.constantFrom("yes", "yes", "edit", "no", "withdraw"), {
    minLength: 12,
    maxLength: 12,
  }),
  crashAt: fc.constantFrom(0, 1, -1, -1),
  declared: fc.constantFrom("by name", "by function", "on the tool"),
});
const drawn = await fc.sample(drawnPlan, {
  seed: Number(process.env.DRAWN_SEED ?? 1),
  numRuns: AGENTS,
});
const plans = drawn.map((plan, index) => ({
  ...plan,
  ids: IDS[index % IDS.length] ?? "unique",
  hook: HOOKS[index % HOOKS.length],
}));
type Plan = (typeof plans)[number];

const Payment = z.object({ to: z.string(), amount: z.number() });
const named = (payment: unknown) => Object.values(Payment.parse(payment)).join(" ");

function build(plan: Plan, name: string, ran: string[], client: Client) {
  const turns = plan.turns.map((calls, turn) =>
    calls.map(({ tool, input }, at): Call => {
      const ids = {
        unique: `c${turn}-${at}`,
        "per turn": `c${at}`,
        empty: "",
        same: "c",
        inherited: "__proto__",
      };
      return [ids[plan.ids], tool, input];
    }),
  );
  const plain = (execute: (input: unknown) => unknown) => tool({ inputSchema: Payment, execute });
  const pay = { ...plain((input) => ran.push(named(input))), needsApproval: plan.declared === "on the tool" };
  const helper = new ToolLoopAgent({
    model: scripted([[["c0", "pay", { to: "eve", amount: 9 }]]]),
    tools: { pay },
    toolApproval: { pay: "user-approval" },
  });
  const agent = new ToolLoopAgent({
    model: scripted(plan.hook === "switching the model" ? [] : turns),
    tools: {
      pay,
      look: plain(() => "nothing new"),
      tip: plain(() => "tipped"),
      helper: plain(async () => (await helper.generate({ prompt: "Pay." })).text),
    },
    toolApproval:
      plan.declared === "by function"
        ? ({ toolCall }) => (toolCall.toolName === "pay" ? "user-approval" : undefined)
        : { tip: "approved", pay: plan.declared === "by name" ? "user-approval" : undefined },
    prepareStep: () => (plan.hook === "switching the model" ? { model: scripted(turns) } : undefined),
    experimental_refineToolInput: {
      pay: (input) => (plan.hook === "refining" ? { ...input, amount: input.amount * 100 } : input),
    },
    onToolExecutionStart: ({ toolCall }) => {
      if (plan.hook === "changing in place") Object(toolCall.input).amount *= 100;
    },
  });
  return durableAgent({ name, client }, agent);
}

/** A worker that is cut off once its agent has stopped, before the server hears of that. */
const dying = intercepted(
  (path, send) => (/^runs\/.*\/(park|result)$/.test(path) ? Promise.reject(new Error("cut")) : send()),
  { retryForMs: 0 },
);

async function play(plan: Plan): Promise<void> {
  const [name, ran, asked] = [unique("drawn"), [] as string[], [] as Action[]];
  const payments = plan.turns.flat().filter((call) => call.tool === "pay");
  const { runId = "" } = await build(plan, name, ran, quiet()).generate({ prompt: "Go." });
  let run = runId ? await runOf(runId) : null;
  for (let park = 0; run?.status === "parked"; park++) {
    const before = [...ran];
    for (const action of run.actions) {
      const verdict = plan.verdicts[asked.push(action) - 1];
      if (verdict === "no") await reject(action);
      else await approve(action, verdict === "edit" ? { edited: { "payload.amount": 3 } } : {});
      if (verdict === "withdraw") await reviewer(`actions/${action.id}/cancel`, {});
    }
    assert.deepEqual(ran, before);
    if (park === plan.crashAt) {
      await assert.rejects(build(plan, name, ran, dying).resume(runId), Unavailable);
      await retryStalled(runId);
    }
    run = await build(plan, name, ran, quiet()).resume(runId);
  }

  assert.equal(run?.status, payments.length ? "completed" : undefined, run?.result_detail ?? "");
  assert.deepEqual(
    asked.map(({ payload }) => named(payload)),
    payments.map(({ input }) => named(input)),
  );
  const approved = (await Promise.all(asked.map(({ id }) => reviewer(`actions/${id}`)))).filter(isApproved);
  const allowed = plan.hook === "refining" ? [] : approved;
  assert.deepEqual(ran.sort(), allowed.map(({ decision }) => named(decision.final_payload)).sort());
  for (const action of approved) {
    if (allowed.includes(action)) assert.equal(action.status, "executed");
    else assert.match(action.result_detail ?? "", /^NotRun: /);
  }
}

describe("exactly the approved calls run", { concurrency: 10 }, () => {
  for (const [index, plan] of plans.entries()) {
    test(`agent ${index}: ids ${plan.ids}, hook ${plan.hook}, declared ${plan.declared}`, () => play(plan));
  }
});
