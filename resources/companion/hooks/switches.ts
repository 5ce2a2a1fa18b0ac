// Puts a price on a change of model and on fast mode, before either takes effect.

import type { Args, EngineInterface, ResultOf } from "claude-code";

import { inTime, PATIENCE_MS } from "./patience.ts";
import type { Menu } from "./protocol.ts";
import { report } from "./reporter.ts";
import { state } from "./session.ts";
import type { FastSwitch } from "./session.ts";
import { askForAWay } from "./ways.ts";

type Decision = ResultOf["classic.PreModelSwitch"];
type Output = ResultOf["command.run"];

const STAYS_OFF = "Fast mode stays off.";

/** The client asks in its own dialog, with our prices. What the user's own hooks have decided stands. */
export async function priceTheSwitch(
  $: EngineInterface,
  event: Args<"classic.PreModelSwitch">,
  decided: Decision,
): Promise<Decision> {
  if (event.source === "sdk" || decided.permissionDecision !== undefined) {
    return decided;
  }
  const { fastSwitch } = state;
  if (fastSwitch?.wasAgreed) {
    return { ...decided, permissionDecision: "allow" };
  }
  const menu = await menuFor($, event.to_model);
  if (menu === undefined) {
    return decided;
  }
  if (fastSwitch !== undefined) {
    // The command's own panel would hide a question, so this try is stopped, and the question follows it.
    fastSwitch.stopped = menu;
    return { ...decided, permissionDecision: "deny" };
  }
  return { ...decided, permissionDecision: "ask", permissionDecisionReason: menu.brief };
}

export async function runFastCommand(
  $: EngineInterface,
  event: Args<"command.run">,
  run: () => Promise<Output>,
): Promise<Output> {
  if (event.origin.kind !== "composer" || event.args.trim().toLowerCase() !== "on") {
    return run();
  }
  const fastSwitch: FastSwitch = { wasAgreed: false };
  state.fastSwitch = fastSwitch;
  try {
    const menu = await menuFor($, undefined);
    fastSwitch.wasAgreed = menu !== undefined && (await askForAWay($, menu)) === "goOn";
    if (menu !== undefined && !fastSwitch.wasAgreed) {
      return { text: STAYS_OFF, isTextDisplayOnly: true };
    }
    // Only by running the command do we learn whether it changes the model, and to which.
    const output = await run();
    const { stopped } = fastSwitch;
    if (stopped === undefined) {
      return output;
    }
    $.clock.after(0, () => {
      void askAndSwitch($, stopped).catch(() => undefined);
    });
    return {};
  } finally {
    state.fastSwitch = undefined;
  }
}

async function askAndSwitch($: EngineInterface, menu: Menu): Promise<void> {
  if ((await askForAWay($, menu)) !== "goOn") {
    $.ui.log(STAYS_OFF);
    return;
  }
  state.fastSwitch = { wasAgreed: true };
  try {
    await $.command.run({ command: "fast", args: "on" });
  } finally {
    state.fastSwitch = undefined;
  }
}

async function menuFor($: EngineInterface, model: string | undefined): Promise<Menu | undefined> {
  if (!state.interactive) {
    return undefined;
  }
  const question = { switch: { model, fast: state.fastSwitch !== undefined } };
  const reply = await inTime($, PATIENCE_MS, report($, question));
  return reply?.question ?? undefined;
}
