// The companion reports to cachepin's service, and obeys it. Every decision is made there.
//
// The client allows one entry module, and one hook without a matcher for each event. They only dispatch.

import type { On } from "claude-code";

import { watchCompaction, watchStep } from "./calls.ts";
import { noteCommand } from "./facts.ts";
import { reasonToHold } from "./hold.ts";
import { MAIN } from "./protocol.ts";
import { reportIn, reportTheEnd } from "./reporter.ts";
import { watchRequest } from "./requests.ts";
import { state } from "./session.ts";

export function register(on: On): void {
  on("session.start", ($, event, next) => {
    state.interactive = event.isInteractive;
    reportIn($, 0);
    return next(event);
  });

  on("session.state", ($, event, next) => {
    state.waitingFor = event.waitingFor;
    state.idle = event.status === "idle";
    return next(event);
  });

  on("config.set", async ($, event, next) => {
    const result = await next(event);
    reportIn($, 0);
    return result;
  });

  on("command.run", async ($, event, next) => {
    noteCommand(event.command, event.args);
    const result = await next(event);
    reportIn($, 0);
    return result;
  });

  on("session.end", async ($, event, next) => {
    await reportTheEnd($, event.sessionId, next.budget.remainingMs / 2);
    return next(event);
  });

  on("turn.step", async function* ($, event, next) {
    return yield* watchStep($, event, () => next(event));
  });

  on("session.compact", ($, event, next) => {
    if (event.trigger === "precompute") {
      return next(event);
    }
    return watchCompaction($, event.agentId ?? MAIN, () => next(event));
  });

  on("prompt.submit", async ($, event, next) => {
    const reason = await reasonToHold($, event);
    return reason === undefined ? next(event) : { drop: reason };
  });

  on("http.fetch", ($, event, next) => {
    if (next.origin.plugin !== "engine") {
      return next(event);
    }
    return watchRequest($, event, (request) => next(request));
  });
}
