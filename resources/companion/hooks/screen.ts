// Shows the line, the warning and the menu that the service has worded.

import type { EngineInterface } from "claude-code";

import type { CompanionReply } from "./protocol.ts";
import { state } from "./session.ts";

/** Undefined takes all of them away. */
export function show($: EngineInterface, reply: CompanionReply | undefined): void {
  const before = JSON.stringify([state.line, state.menu]);
  state.line = reply?.line ?? undefined;
  state.menu = reply?.menu ?? undefined;
  $.ui.status(reply?.warning ?? undefined); // which the client always draws with a warning sign
  if (JSON.stringify([state.line, state.menu]) !== before) {
    $.ui.invalidate("ui.render");
  }
}
