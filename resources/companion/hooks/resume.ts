// Notes what the client says of a conversation that it resumes.

import type { Args, EngineInterface } from "claude-code";

import { reportIn } from "./reporter.ts";
import { state } from "./session.ts";

export function noteResume($: EngineInterface, start: Args<"classic.SessionStart">): void {
  if (start.context_tokens === undefined || start.seconds_since_last_response === undefined) {
    return;
  }
  state.journal.resumed = {
    tokens: start.context_tokens,
    answeredAt: Date.now() - start.seconds_since_last_response * 1000,
    hasExpired: start.prompt_cache_likely_expired === true,
    estimatedUsd: start.estimated_cache_write_usd,
    wasAnswered: false,
  };
  state.choicesAtLastStep = undefined;
  reportIn($, 0);
}
