export {
  ConversationParked,
  type DurableAgent,
  type DurableAgentOptions,
  durableAgent,
  type Outcome,
} from "./agent.ts";
export { stepOf } from "./approvals.ts";
export type { ToolOptions } from "./asks.ts";
