// Has the client compact the main conversation, and keeps the user's words.

import type { Args, EngineInterface, ResultOf } from "claude-code";

import { decline, mayCompact, propose } from "../proposal.ts";
import { MAIN } from "../protocol.ts";
import type { Call } from "../protocol.ts";
import type { ModelRequest } from "../sends.ts";
import { state } from "../session.ts";
import { rowFor, withRow } from "../words/keep.ts";

type Compaction = ResultOf["session.compact"];

export const WORDS_UNREAD = {
  skip: "cachepin could not read your words from the transcript, so it leaves the conversation whole.",
};

/** Whether a request has left. */
export async function compact($: EngineInterface, id: string, after: Call): Promise<boolean> {
  const { journal, underWay } = state;
  const wasAccepted = state.wasAccepted || underWay?.order.wasAskedFor === true;
  const isWanted = wasAccepted || mayCompact();
  propose($, null);
  const clientCompactsAbove = await clientsThreshold($);
  const draft = await $.prompt.read();
  if (underWay === undefined || !isWanted || !state.idle || (draft.text !== "" && !wasAccepted)) {
    return false;
  }
  const startedAt = Date.now();
  // Unlike `$.session.compact`, the command runs our own hook.
  await $.command.run({ command: "compact" }).catch(() => undefined);
  const { send, usage } = underWay;
  if (journal.conversation(MAIN).last === after) {
    decline(); // it was stopped, or has failed
    await clearOurCommand($).catch(() => undefined);
  }
  if (send !== undefined) {
    const { agent, model } = after;
    const endedAt = Date.now();
    journal.add({ id, kind: "compaction", agent, startedAt, endedAt, send, model, usage, after, clientCompactsAbove });
  }
  return send !== undefined;
}

/** After Esc the client puts the command back into the box, where the user's next words would become its argument. */
export async function clearOurCommand($: EngineInterface): Promise<void> {
  const draft = await $.prompt.read();
  if (draft.text.trim() === "/compact") {
    await $.prompt.fill({ text: "", mode: "replace" });
  }
}

async function clientsThreshold($: EngineInterface): Promise<number | undefined> {
  const usage = await $.session.usage({ breakdown: "summary" }).catch(() => undefined);
  return usage?.context.breakdown?.autoCompactThreshold ?? usage?.context.window;
}

export function isOurCompaction(event: Args<"session.compact">): boolean {
  const { underWay } = state;
  const isExpected = underWay?.order.action === "compact" && underWay.phase === undefined;
  return isExpected && event.trigger === "manual" && event.agentId === undefined;
}

export async function compactWithTheWords(
  $: EngineInterface,
  event: Args<"session.compact">,
  run: () => Promise<Compaction>,
): Promise<Compaction> {
  const { journal, underWay } = state;
  if (underWay === undefined || journal.conversation(MAIN).last !== underWay.after) {
    return { skip: "The conversation has gone on since cachepin was to compact it." };
  }
  const row = await rowFor($, event.messages);
  if (row === undefined) {
    return WORDS_UNREAD;
  }
  underWay.phase = "running";
  try {
    const compaction = await run();
    if (compaction.messages !== undefined) {
      underWay.usage = compaction.usage;
      journal.noteCompacted(MAIN);
    }
    return withRow(compaction, row);
  } finally {
    underWay.phase = "done";
  }
}

/** Whether the request is that of our compaction, which is then noted. */
export function claimAsCompaction(request: ModelRequest, agent: string): boolean {
  const { underWay } = state;
  if (underWay?.phase !== "running" || agent !== MAIN || request.onlyCounts) {
    return false;
  }
  if (underWay.send?.hasTools === true && !request.send.hasTools) {
    return false;
  }
  underWay.send = request.send;
  return true;
}
