// Asks for a way on from a dear moment, and takes it. The commands run as if the user had typed them.

import type { Args, EngineInterface, ResultOf } from "claude-code";

import { clearOurCommand, WORDS_UNREAD } from "./actions/compact.ts";
import { watchCompaction } from "./calls.ts";
import { MAIN } from "./protocol.ts";
import type { Effect, Menu } from "./protocol.ts";
import { reportIn } from "./reporter.ts";
import { state } from "./session.ts";
import { rowFor, withRow } from "./words/keep.ts";

type Compaction = ResultOf["session.compact"];

/** In the client's dialog, since the band's keys work only from an empty box. Esc and free text stop. */
export async function askForAWay($: EngineInterface, menu: Menu): Promise<Effect> {
  const options = menu.ways.map((way) => way.label);
  const picked = await $.ui.ask(`${menu.text} Which way?`, { options, header: "cachepin" }).catch(() => undefined);
  return menu.ways.find((way) => way.label === picked)?.effect ?? "stop";
}

export function take($: EngineInterface, effect: Effect): void {
  state.heldAt = Date.now();
  if (state.journal.resumed !== undefined) {
    state.journal.resumed.wasAnswered = true;
  }
  // The client runs our own hooks only for a command that does not come from within one of them.
  $.clock.after(0, () => {
    void runCommandFor($, effect).catch(() => undefined);
  });
}

async function runCommandFor($: EngineInterface, effect: Effect): Promise<void> {
  try {
    if (effect === "clear") {
      await $.command.run({ command: "clear" });
    } else if (effect === "compact") {
      state.isCompactingFirst = true;
      await $.command.run({ command: "compact" }).catch(() => undefined);
      await clearOurCommand($);
    }
  } finally {
    state.isCompactingFirst = false;
    reportIn($, 0);
  }
}

/** Like one that the service orders, it keeps the user's words. */
export async function compactFirst(
  $: EngineInterface,
  event: Args<"session.compact">,
  run: () => Promise<Compaction>,
): Promise<Compaction> {
  const row = await rowFor($, event.messages);
  return row === undefined ? WORDS_UNREAD : withRow(await watchCompaction($, MAIN, run), row);
}
