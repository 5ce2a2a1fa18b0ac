// Holds back a prompt that the user has typed, where the service says so.

import type { Args, EngineInterface } from "claude-code";

import { inTime, PATIENCE_MS } from "./patience.ts";
import { report } from "./reporter.ts";
import { state } from "./session.ts";
import { askForAWay, take } from "./ways.ts";

/** Undefined lets the prompt go. Otherwise the client leaves it in the box. */
export async function reasonToHold($: EngineInterface, prompt: Args<"prompt.submit">): Promise<string | undefined> {
  const isTypedBetweenTurns = prompt.origin.kind === "composer" && !prompt.command && prompt.turnId === undefined;
  const isResumedUnpriced = state.journal.resumed !== undefined && !state.hasMetTheService;
  if (!isTypedBetweenTurns || !(state.mayHold || isResumedUnpriced)) {
    return undefined;
  }
  const reply = await inTime($, PATIENCE_MS, report($, { hold: { heldAt: state.heldAt } }));
  if (!reply?.hold) {
    return undefined;
  }
  state.heldAt = Date.now();
  const effect = reply.question ? await askForAWay($, reply.question) : "stop";
  take($, effect);
  return effect === "goOn" ? undefined : reply.hold;
}
