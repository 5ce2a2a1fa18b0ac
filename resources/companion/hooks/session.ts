// All that the companion remembers while the client runs.

import type { ModelUsage, Timer } from "claude-code";

import { Journal } from "./journal.ts";
import type { Address, Call, Choices, LeanChoice, Menu, Order, Proposal, Send, Verdict } from "./protocol.ts";

/** The user has typed `/fast on`, and the command has not ended yet. */
export interface FastSwitch {
  /** The prices of the change of model that it was about to make. */
  stopped?: Menu;
  wasAgreed: boolean;
}

interface State {
  journal: Journal;
  /** Of sessions that have ended, with something that the service has not heard yet. */
  readonly endedJournals: Set<Journal>;
  interactive: boolean;
  idle: boolean;
  waitingFor?: string;
  /** As the last turn left them. */
  backgroundTasks: number;
  /** That the client prepares ahead of a compaction of its own. */
  summariesUnderWay: number;
  choicesAtLastStep?: Choices;
  commandsSinceLastStep: Record<string, string>;

  address?: Address;
  asideUntil: number;
  hasMetTheService: boolean;

  /** The last report in the queue. */
  reporting: Promise<unknown>;
  timer?: Timer;
  timerDueAt: number;
  unheeded: string[];

  /** The order that is being carried out, with its request once that has left. */
  underWay?: { order: Order; after: Call; send?: Send; usage?: ModelUsage; phase?: "running" | "done" };

  line?: string;
  menu?: Menu;
  /** The user has picked a compaction from a menu, and it has not ended yet. */
  isCompactingFirst: boolean;
  fastSwitch?: FastSwitch;

  proposal?: Proposal;
  proposalShownAt?: number;
  wasAccepted: boolean;

  mayHold: boolean;
  heldAt?: number;

  readonly verdicts: Map<string, { verdict: Verdict; until: number }>;
  metTooLargeABody: boolean;

  /** The conversation is new, and has had no prompt yet. */
  mayChoose: boolean;
  leanAnswer?: Promise<LeanChoice>;
  /** The built-in tools that the client would send whole. */
  readonly toolsInFront: Set<string>;
}

export const state: State = {
  journal: new Journal(),
  endedJournals: new Set(),
  interactive: false,
  idle: false,
  backgroundTasks: 0,
  summariesUnderWay: 0,
  isCompactingFirst: false,
  wasAccepted: false,
  commandsSinceLastStep: {},
  asideUntil: 0,
  hasMetTheService: false,
  reporting: Promise.resolve(),
  timerDueAt: Infinity,
  unheeded: [],
  mayHold: false,
  verdicts: new Map(),
  metTooLargeABody: false,
  mayChoose: false,
  toolsInFront: new Set(),
};

/** Gives the journal of the session that has ended. The client may go on with another, as after `/clear`. */
export function endSession(sessionId: string): Journal {
  const ended = state.journal;
  ended.endedAs = sessionId;
  state.endedJournals.add(ended);
  state.journal = new Journal();
  state.heldAt = undefined;
  return ended;
}
