/** This client's part in the table of cases. It reads a job from its input, and prints what came of it. */

import process from "node:process";
import { text } from "node:stream/consumers";
import { isApproved, parseJson, stringifyJson, workflow } from "../../src/index.ts";
import { quiet } from "../support.ts";

const job = parseJson(await text(process.stdin)) as { do: string; items: unknown[] };

const echo = workflow({ name: "echo" }, async (run) => {
  const [step, question] = run.actions.filter(isApproved);
  const payload = await run.execute(step ?? run.actions[0], (payload) => payload);
  return { state: run.state, payload, answer: question?.decision.answer };
});

async function park(value: unknown) {
  const step = {
    kind: "k",
    title: "t",
    payload: { asked: value, edited: null },
    editable: ["payload.edited"],
  };
  return (await echo.park(value, [step, { kind: "q", title: "t", answer_schema: { type: "array" } }])).id;
}

async function call(item: unknown) {
  const { url, retry_s, lease_s } = item as { url: string; retry_s: number; lease_s: number };
  const client = quiet({ url, apiKey: "key", retryForMs: retry_s * 1000, leaseSeconds: lease_s });
  let runs = 0;
  const outcome = await client
    .call({ kind: "k", title: "t" }, () => ++runs && "fresh")
    .catch((error) => error.name);
  return { outcome, runs };
}

const resume = async (id: unknown) => (await echo.resume(String(id)))?.status;
const work = job.do === "park" ? park : job.do === "resume" ? resume : call;
console.log(stringifyJson(await Promise.all(job.items.map((item) => work(item)))));
