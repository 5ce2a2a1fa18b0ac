// `/cachepin`. The service words the answer, which is for the user alone.

import type { EngineInterface, ResultOf } from "claude-code";

import { inTime } from "./patience.ts";
import { report } from "./reporter.ts";
import { state } from "./session.ts";

export const COMMAND = "cachepin";
/** It may have to start the service. The client gives a hook ten seconds. */
const COMMAND_MS = 8000;
const NO_ANSWER = "cachepin's service did not answer. `cachepin status` shows whether it is running.";

export async function registerOurCommand($: EngineInterface): Promise<void> {
  await $.command.register({
    name: COMMAND,
    description: "Show this session's cost, context and cache",
    argumentHint: "[away 1h | compact]",
  });
}

export async function answerOurCommand($: EngineInterface, args: string): Promise<ResultOf["command.run"]> {
  const usage = await $.session.usage().catch(() => undefined);
  const costUsd = usage?.cost?.hasUnknownPrice ? undefined : usage?.cost?.usd;
  state.asideUntil = 0;
  const reply = await inTime($, COMMAND_MS, report($, { command: { arguments: args, costUsd } }));
  return { text: reply?.answer ?? NO_ANSWER, isTextDisplayOnly: true };
}
