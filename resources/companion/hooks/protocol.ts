// What the companion and the service say to each other. The Python side is service/companion/protocol.py.

import type { ModelUsage, SessionPromptCache, SessionRateLimit } from "claude-code";

export const PROTOCOL = 2;
export const MAIN = "main";

/** Where the service listens, as it writes to service.json. */
export interface Address {
  port: number;
  token: string;
  /** Where the system has such sockets. Unlike a port, one never goes through a company's proxy. */
  socket: string | null;
}

/** One request as it left the client. It holds no text of the prompt, and no credential. */
export interface Send {
  origin: string;
  /** It went through cachepin's proxy. */
  routed: boolean;
  /** It went to Bedrock or Vertex. */
  cloud: boolean;
  model: string;
  hasTools: boolean;
  fast: boolean;
  usOnly: boolean;
  hasThinkingBudget: boolean;
  /** For a conversation's first request, the share of the body that is messages. */
  openingShare: number | undefined;
  startedAt: number;
  status: number;
  requestId: string | undefined;
}

export interface Call {
  /** It makes a second report of the call harmless. One that we ordered has its order's. */
  id: string;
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
  effort?: string | number;
  /** How often the model asked an advisor within this call. */
  consultations?: number;
  /** For one that we ordered: the step whose cache it was to read. */
  after?: Call;
  /** For our compaction: the context at which the client would have compacted by itself. */
  clientCompactsAbove?: number;
}

export interface Conversation {
  agent: string;
  /** Undefined while a request is under way, and once the history has been compacted. */
  last: Call | undefined;
  /** When the last refresh since `last` that was answered had begun. */
  refreshedAt: number | undefined;
  refreshFailed: boolean;
  longestGapMs: number;
  /** What its first step here left in the cache. */
  firstTokens?: number;
  /** The context that the user last declined to compact, or that a compaction left. */
  settledTokens?: number;
}

export interface Subagent {
  id: string;
  type: string;
  parent: string | undefined;
  status: string;
  lifetime: string | undefined;
}

/** What the session is set to, of the things that are part of the cache's key. */
export interface Choices {
  model: string;
  fast: boolean;
  thinking: boolean;
}

/** For an interactive session that is idle, and in which we could compact and keep the user's words. */
export interface Readiness {
  isTyping: boolean;
  backgroundTasks: number;
  clientIsSummarizing: boolean;
  /** How the user has switched the client's own compaction off. */
  switchedOffBy: string | undefined;
  noticeShownMs: number;
  wasAccepted: boolean;
}

/** The offer of a compaction, or the notice of one that is coming. */
export interface Proposal {
  text: string;
  isAutomatic: boolean;
}

export type Effect = "goOn" | "stop" | "compact" | "clear";

/** A dear moment, and the ways on with their prices. */
export interface Menu {
  text: string;
  ways: { label: string; effect: Effect }[];
  /** For the client's own question before a change of model, which has one line for it. */
  brief: string;
}

/** What the client said of a conversation that it resumed, and that has had no request since. */
export interface Resumed {
  tokens: number;
  answeredAt: number;
  hasExpired: boolean;
  estimatedUsd: number | undefined;
  /** The user has picked a way on. */
  wasAnswered: boolean;
}

export interface LeanQuestion {
  client: string;
  model: string;
}

/** The client's own tools and skills that go by their name alone. */
export interface LeanChoice {
  tools: string[];
  skills: string[];
}

/** What the main conversation's first prompt lists, each with its whole size. */
export interface Listing {
  /** The built-in ones that the client would send whole. */
  tools: string[];
  skills: { name: string; source: string; tokens: number }[];
  mcpTools: { name: string; tokens: number; isLoaded: boolean }[];
  memoryFiles: { path: string; type: string; tokens: number }[];
  lean: LeanChoice;
}

export interface Question {
  /** Whether requests for this model to this server are to be fixed. */
  fix?: { origin: string; model: string };
  /** Whether the prompt that the user has just sent is to be held. */
  hold?: { heldAt: number | undefined };
  /** What a change of model, or fast mode, would cost. */
  switch?: { model?: string; fast: boolean };
  /** What `/cachepin` answers. */
  command?: { arguments: string; costUsd: number | undefined };
}

export interface Report extends Question {
  id: string;
  session: string;
  client: string;
  project: string;
  interactive: boolean;
  ended: boolean;
  choices: Choices;
  /** At the main conversation's last request. */
  choicesAtLastStep: Choices | undefined;
  /** Those that may change the cache's key, each with its argument. */
  commandsSinceLastStep: Record<string, string>;
  idle: boolean;
  waitingFor: string | undefined;
  promptCache: SessionPromptCache | undefined;
  rateLimits: SessionRateLimit[];
  conversations: Conversation[];
  subagents: Subagent[];
  calls: Call[];
  readiness: Readiness | undefined;
  hasOurStatusLine: boolean;
  resumed: Resumed | undefined;
  busyWithAnOrder: boolean;
  /** The ids of earlier reports whose order, if there was one, was not carried out. */
  unheeded: string[];
  metTooLargeABody: boolean;
  listing: Listing | undefined;
  /** Those that the model has loaded since the last report. */
  loadedTools: string[];
}

export type Verdict = "fix" | "leave" | "undecided";

/** What the service can order. Each has a file in actions/. */
export const ACTIONS = ["refresh", "compact"] as const;
export type Action = (typeof ACTIONS)[number];

export interface Order {
  id: string;
  action: Action;
  agent: string;
  /** The user has asked for it, so it needs no proposal. */
  wasAskedFor: boolean;
}

/** An action's field names the agent for which it is to be done now. */
export interface CompanionReply extends Record<Action, string | null> {
  orderId: string | null;
  wasAskedFor: boolean;
  wakeInMs: number | null;
  /** The user may ask for a compaction from outside, of which only another report would learn. */
  listens: boolean;
  line: string | null;
  warning: string | null;
  /** For the band. Nothing waits for its answer. */
  menu: Menu | null;
  /** For the prompt or the switch that is waiting. */
  question: Menu | null;
  /** To `/cachepin`. */
  answer: string | null;
  proposal: Proposal | null;
  /** A session shows each text once, however often it is told. */
  say: string[];
  mayHold: boolean;
  verdict: Verdict | null;
  hold: string | null;
}
