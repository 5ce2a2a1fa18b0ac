// Keeps a cache warm: sends the agent's last request again, once, and asks for one token.

import type { EngineInterface, HttpResponse } from "claude-code";

import { MAIN } from "../protocol.ts";
import type { Call } from "../protocol.ts";
import { REFRESH_PROMPT } from "../sends.ts";
import type { ModelRequest } from "../sends.ts";
import { state } from "../session.ts";

export async function refresh($: EngineInterface, id: string, after: Call): Promise<void> {
  const { agent } = after;
  const { journal, underWay } = state;
  const startedAt = Date.now();
  const from = agent === MAIN ? {} : { agentId: agent };
  const result = await $.model.complete({ from, prompt: REFRESH_PROMPT, maxTokens: 1 }).catch(() => undefined);
  const model = result?.model ?? after.model;
  const usage = result?.usage;
  const send = underWay?.send;
  journal.add({ id, kind: "refresh", agent, startedAt, endedAt: Date.now(), send, model, usage, after });
  const conversation = journal.conversation(agent);
  if (conversation.last === after) {
    if (usage !== undefined && usage.cache_read_input_tokens + usage.cache_creation_input_tokens > 0) {
      conversation.refreshedAt = startedAt;
    } else {
      conversation.refreshFailed = true;
    }
  }
}

/** Whether the request is the first try of our refresh, which is then noted, or a later one. */
export function claimAsRefresh(request: ModelRequest): "first" | "retry" | undefined {
  const { underWay } = state;
  if (!request.looksLikeARefresh || underWay?.order.action !== "refresh") {
    return undefined;
  }
  if (underWay.send !== undefined) {
    return "retry";
  }
  underWay.send = request.send;
  return "first";
}

/** The client would try a failed refresh again, and each try may cost as much as a rebuild. */
export function refusedRetry(): HttpResponse {
  const error = { type: "invalid_request_error", message: "cachepin never sends a refresh twice." };
  const headers = { "content-type": "application/json", "x-should-retry": "false" };
  return { status: 400, ok: false, headers, text: JSON.stringify({ type: "error", error }) };
}
