/** A conversation as it is stored, and as reviewers are shown it. */

import type { ModelMessage } from "ai";

type Part = Exclude<ModelMessage["content"], string>[number];

// One park's actions share this. It is within the limit of one context, and fits beside a full checkpoint.
const TRANSCRIPT_CHARACTERS = 500_000;

export function partsOf<Type extends Part["type"]>(messages: ModelMessage[], type: Type) {
  const parts = messages.flatMap((message): Part[] =>
    typeof message.content === "string" ? [] : message.content,
  );
  return parts.filter((part): part is Extract<Part, { type: Type }> => part.type === type);
}

/** Text, so that it comes back as the AI SDK's own JSON. Bytes become Base64, which it takes too. */
export function storeMessages(messages: ModelMessage[]): string {
  return JSON.stringify(messages, function (this: Record<string, unknown>, key, value) {
    const original = this[key]; // a Buffer has been through its `toJSON` by now
    if (original instanceof Uint8Array || original instanceof ArrayBuffer) {
      return btoa(Array.from(new Uint8Array(original), (byte) => String.fromCharCode(byte)).join(""));
    }
    return typeof value === "bigint" ? String(value) : value;
  });
}

export function loadMessages(text: string): ModelMessage[] {
  const messages: ModelMessage[] = JSON.parse(text);
  const returned = partsOf(messages, "tool-result").flatMap(({ output }) =>
    output.type === "content" ? output.value : [],
  );
  for (const part of [...partsOf(messages, "file"), ...returned]) {
    const data = Object(Object(part).data);
    if (data.type === "url") data.url = new URL(data.url);
  }
  return messages;
}

/** The newest messages that fit, in the shapes that the desk knows. */
export function transcriptOf(messages: ModelMessage[], sharedBy: number): { role: string }[] {
  let room = TRANSCRIPT_CHARACTERS / sharedBy;
  const longest = Math.floor(room / 4);
  const kept = [];
  for (const message of messages.toReversed()) {
    const whole = typeof message.content === "string" ? message.content : message.content.flatMap(shown);
    const text = typeof whole === "string" ? whole : JSON.stringify(whole);
    room -= Math.min(text.length, longest) + 50;
    if (room < 0) {
      kept.push({ role: "system", content: `[${messages.length - kept.length} earlier messages left out]` });
      break;
    }
    kept.push({
      role: message.role,
      content: text.length > longest ? `${text.slice(0, longest)}… [cut short]` : whole,
    });
  }
  return kept.reverse();
}

function shown(part: Part): object[] {
  switch (part.type) {
    case "text":
      return [{ type: "text", text: part.text }];
    case "reasoning":
      return [{ type: "thinking", thinking: part.text }];
    case "tool-call":
      return [
        {
          type: "tool_call",
          id: part.toolCallId,
          name: part.toolName,
          arguments: JSON.stringify(part.input),
        },
      ];
    case "tool-result": {
      const value = "value" in part.output ? part.output.value : part.output.reason;
      const content = typeof value === "string" ? value : JSON.stringify(value);
      return [{ type: "tool_result", tool_call_id: part.toolCallId, content }];
    }
    case "tool-approval-request":
    case "tool-approval-response":
      return [];
    default:
      return [{ type: "text", text: `[${part.type}]` }];
  }
}
