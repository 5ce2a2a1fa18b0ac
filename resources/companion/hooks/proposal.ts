// The offer of a compaction, or the notice of one that is coming, and what the user says to it.

import type { EngineInterface } from "claude-code";

import { cachedTokens } from "./journal.ts";
import { MAIN } from "./protocol.ts";
import type { Proposal } from "./protocol.ts";
import { state } from "./session.ts";

/** Null takes it away. */
export function propose($: EngineInterface, proposal: Proposal | null): void {
  if (proposal?.isAutomatic !== state.proposal?.isAutomatic) {
    state.proposalShownAt = undefined;
    state.wasAccepted = false;
  }
  const hasChanged = proposal?.text !== state.proposal?.text;
  state.proposal = proposal ?? undefined;
  if (hasChanged) {
    $.ui.invalidate("ui.render");
  }
}

export function decline(): void {
  const conversation = state.journal.conversation(MAIN);
  conversation.settledTokens = cachedTokens(conversation.last) ?? conversation.settledTokens;
}

/** Whether the user's consent, or their silence, still stands. */
export function mayCompact(): boolean {
  return state.proposal !== undefined && (state.proposal.isAutomatic || state.wasAccepted);
}
