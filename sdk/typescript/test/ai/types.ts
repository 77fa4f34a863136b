/** Mistakes that `tsc` must catch. Nothing here is run. */

import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";
import { durableAgent } from "../../src/ai/index.ts";
import { gate } from "../../src/index.ts";

const inputSchema = z.object({ amount: z.number() });
const pay = gate({ kind: "pay", input: inputSchema }, () => "paid");
tool({ inputSchema, execute: (input, { abortSignal }) => pay(input, { signal: abortSignal }) });
// @ts-expect-error: a tool's options would be sent as the fields of an ask
tool({ inputSchema, execute: pay });

const agent = durableAgent({ name: "chat" }, ({ model }: { model: string }) => new ToolLoopAgent({ model }));
await agent.generate({ prompt: "Go.", data: { model: "provider/model" } });
// @ts-expect-error: the agent's function would be given null
await agent.generate({ prompt: "Go." });
