/** A cron function that sends itself a signal at a given moment: `interrupted.ts WORKFLOW [SIGNAL MOMENT]`. */

import { appendFileSync } from "node:fs";
import process from "node:process";
import { workflow } from "../../src/index.ts";
import { intercepted, setting } from "../support.ts";

const [name = "", signal, moment] = process.argv.slice(2);

function reach(now: string): void {
  if (now === moment) process.kill(process.pid, signal);
}

const client = intercepted(
  async (path, send) => {
    const response = await send();
    const answer = new Response(await response.arrayBuffer(), response);
    reach(`after ${path.split("/").at(-1)}`);
    return answer;
  },
  { leaseSeconds: signal ? 6 : 60 },
);

const flow = workflow({ name, client }, (run) =>
  run.execute(run.actions[0], () => {
    appendFileSync(setting("LEDGER"), `${name}\n`);
    reach("in the function");
  }),
);
await flow.resumeReady();
