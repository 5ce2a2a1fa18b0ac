// What the companion and the service say to each other. The Python side is service/companion/reports.py.

import type { ModelUsage, SessionPromptCache, SessionRateLimit } from "claude-code";

export const PROTOCOL = 1;
export const MAIN = "main";

/** One request as it left the client. It holds no text of the prompt, and no credential. */
export interface Send {
  origin: string;
  /** It went through cachepin's proxy. */
  routed: boolean;
  model: string;
  hasTools: boolean;
  /** For a conversation's first request, the share of the body that is messages. */
  openingShare: number | undefined;
  startedAt: number;
  status: number;
  requestId: string | undefined;
}

export interface Call {
  kind: "step" | "side" | "compaction" | "refresh";
  agent: string;
  startedAt: number;
  endedAt: number;
  send: Send | undefined;
  model: string;
  usage: ModelUsage | undefined;
  firstChunkAt?: number;
  stopReason?: string;
  tools?: string[];
  /** For a refresh: the step whose cache it was to keep. */
  after?: Call;
}

export interface Conversation {
  agent: string;
  /** Undefined while a request is under way, and once the history has been compacted. */
  last: Call | undefined;
  /** When the last refresh since `last` was begun, whatever came of it. */
  refreshedAt: number | undefined;
  longestGapMs: number;
}

export interface Subagent {
  id: string;
  type: string;
  parent: string | undefined;
  status: string;
  lifetime: string | undefined;
}

export interface Question {
  /** Whether requests for this model to this server are to be fixed. */
  fix?: { origin: string; model: string };
  /** Whether the prompt that the user has just sent is to be held. */
  hold?: { heldAt: number | undefined };
}

export interface Report extends Question {
  session: string;
  client: string;
  project: string;
  interactive: boolean;
  ended: boolean;
  model: string;
  /** The model that the session was set to at the main conversation's last request. */
  modelAtLastStep: string | undefined;
  idle: boolean;
  waitingFor: string | undefined;
  promptCache: SessionPromptCache | undefined;
  rateLimits: SessionRateLimit[];
  conversations: Conversation[];
  subagents: Subagent[];
  calls: Call[];
  metTooLargeABody: boolean;
}

export type Verdict = "fix" | "leave" | "undecided";

export interface Orders {
  /** An agent whose cache is to be refreshed now. */
  refresh: string | null;
  wakeInMs: number | null;
  line: string | null;
  say: string[];
  mayHold: boolean;
  verdict: Verdict | null;
  hold: string | null;
}
