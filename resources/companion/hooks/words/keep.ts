// Puts the user's words after a compaction's summary.

import type { EngineInterface, ResultOf, SessionMessage } from "claude-code";

import { isKeptRow, keptRow } from "./row.ts";
import { readTyped } from "./transcript.ts";

type Compaction = ResultOf["session.compact"];

/** Undefined where the transcript cannot be read. */
export async function rowFor($: EngineInterface, messages: readonly SessionMessage[]): Promise<string | undefined> {
  try {
    const { transcriptPath } = await $.session.info();
    const handles = messages.flatMap((message) => message.handle ?? []);
    return keptRow(await readTyped($, transcriptPath, handles), transcriptPath);
  } catch {
    return undefined;
  }
}

/** For a compaction that is not ours. It stays as it is, unless the conversation already has our row. */
export async function carryTheRow(
  $: EngineInterface,
  before: readonly SessionMessage[],
  compaction: Compaction,
): Promise<Compaction> {
  const earlier = before.findLast(isOurs);
  if (earlier === undefined || compaction.messages === undefined) {
    return compaction;
  }
  return withRow(compaction, (await rowFor($, before)) ?? earlier.text);
}

export function withRow(compaction: Compaction, text: string): Compaction {
  if (compaction.messages === undefined) {
    return compaction;
  }
  const messages = compaction.messages.filter((message) => !isOurs(message) && !isThinking(message));
  messages.splice(1, 0, { role: "user", text, toolUses: [] });
  return { ...compaction, messages };
}

function isOurs(message: SessionMessage): boolean {
  return message.role === "user" && isKeptRow(message.text);
}

/** Its signature is bound to what came before it, which our row changes. */
function isThinking(message: SessionMessage): boolean {
  return message.role === "assistant" && message.text === "" && message.toolUses.length === 0;
}
