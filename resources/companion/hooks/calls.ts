// Writes each step and each compaction into the journal.

import type { EngineInterface, ResultOf, TurnStepInput, TurnStepResult } from "claude-code";

import { noteChoices } from "./facts.ts";
import { readListing } from "./lean/listing.ts";
import { propose } from "./proposal.ts";
import { MAIN } from "./protocol.ts";
import type { Call } from "./protocol.ts";
import { REPORT_DELAY_MS, reportIn } from "./reporter.ts";
import { state } from "./session.ts";

/** Passes the step's chunks on as they come. */
export async function* watchStep<Chunk>(
  $: EngineInterface,
  step: TurnStepInput,
  run: () => AsyncGenerator<Chunk, TurnStepResult>,
): AsyncGenerator<Chunk, TurnStepResult> {
  const startedAt = Date.now();
  state.journal.begin(step.agentId ?? MAIN, startedAt);
  if (step.agentId === undefined) {
    state.mayChoose = false;
    state.commandsSinceLastStep = {};
    propose($, null);
    void noteChoices($);
  }
  let result: TurnStepResult | undefined;
  let firstChunkAt: number | undefined;
  try {
    const chunks = run();
    const first = await chunks.next();
    firstChunkAt = Date.now();
    if (first.done === true) {
      result = first.value;
    } else {
      yield first.value;
      result = yield* chunks;
    }
    return result;
  } finally {
    noteStep($, step, result, startedAt, firstChunkAt);
  }
}

function noteStep(
  $: EngineInterface,
  step: TurnStepInput,
  result: TurnStepResult | undefined,
  startedAt: number,
  firstChunkAt: number | undefined,
): void {
  const agent = step.agentId ?? MAIN;
  const send = state.journal.takeOwnSend(agent);
  if (send === undefined && !result?.usage) {
    return;
  }
  const call: Call = {
    id: crypto.randomUUID(),
    kind: "step",
    agent,
    startedAt: send?.startedAt ?? startedAt,
    endedAt: Date.now(),
    send,
    model: result?.usage?.model ?? step.model,
    usage: result?.usage ?? undefined,
    firstChunkAt,
    stopReason: result?.stopReason ?? undefined,
    tools: result?.toolUses.map((use) => use.name),
    effort: step.effort,
    consultations: result?.serverToolUses?.filter((use) => use.name === "advisor").length,
  };
  state.journal.addStep(call);
  if (agent === MAIN) {
    state.journal.listing ??= readListing($).catch(() => undefined);
  }
  reportIn($, REPORT_DELAY_MS);
}

/** For one that we have not ordered. */
export async function watchCompaction(
  $: EngineInterface,
  agent: string,
  run: () => Promise<ResultOf["session.compact"]>,
): Promise<ResultOf["session.compact"]> {
  const startedAt = Date.now();
  state.journal.begin(agent, startedAt);
  propose($, null);
  const result = await run();
  if (result.messages !== undefined) {
    state.journal.noteCompacted(agent);
  }
  const send = state.journal.takeOwnSend(agent);
  if (send !== undefined) {
    const usage = "usage" in result ? result.usage : undefined;
    const id = crypto.randomUUID();
    const { model } = send;
    state.journal.add({ id, kind: "compaction", agent, startedAt, endedAt: Date.now(), send, model, usage });
  }
  reportIn($, 0);
  return result;
}
