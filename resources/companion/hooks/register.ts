// The companion reports to cachepin's service, and obeys it. Every decision is made there.
//
// The client allows one entry module, and one hook without a matcher for each event. They only dispatch.

import type { On } from "claude-code";

import { compactWithTheWords, isOurCompaction } from "./actions/compact.ts";
import { drawBand } from "./band.tsx";
import { watchCompaction, watchStep } from "./calls.ts";
import { noteCommand } from "./facts.ts";
import { reasonToHold } from "./hold.ts";
import { chooseBeforeTheFirstPrompt, noteSessionStart } from "./lean/choice.ts";
import { noteLoads } from "./lean/listing.ts";
import { isToBeDeferred, leanText, noteOffer } from "./lean/prompt.ts";
import { propose } from "./proposal.ts";
import { MAIN } from "./protocol.ts";
import { REPORT_DELAY_MS, reportIn, reportTheEnd } from "./reporter.ts";
import { watchRequest } from "./requests.ts";
import { state } from "./session.ts";
import { carryTheRow } from "./words/keep.ts";

export function register(on: On): void {
  on("session.start", ($, event, next) => {
    state.interactive = event.isInteractive;
    reportIn($, 0);
    return next(event);
  });

  on("classic.SessionStart", (_, event, next) => {
    noteSessionStart(event.source);
    return next(event);
  });

  on("session.state", ($, event, next) => {
    state.waitingFor = event.waitingFor;
    state.idle = event.status === "idle";
    if (!state.idle) {
      propose($, null);
    } else if (state.interactive) {
      reportIn($, REPORT_DELAY_MS);
    }
    return next(event);
  });

  on("classic.Stop", (_, event, next) => {
    state.backgroundTasks = event.background_tasks?.length ?? 0;
    return next(event);
  });

  on("ui.render", { component: "AbovePrompt" }, ($, event, next) => drawBand($, event) ?? next(event));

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

  on("session.compact", async ($, event, next) => {
    if (event.trigger === "precompute") {
      state.summariesUnderWay += 1;
      return next(event).finally(() => (state.summariesUnderWay -= 1));
    }
    if (isOurCompaction(event)) {
      return compactWithTheWords($, event, () => next(event));
    }
    const compaction = await watchCompaction($, event.agentId ?? MAIN, () => next(event));
    return event.agentId === undefined ? carryTheRow($, event.messages, compaction) : compaction;
  });

  on("prompt.submit", async ($, event, next) => {
    const reason = await reasonToHold($, event);
    if (reason !== undefined) {
      return { drop: reason };
    }
    await chooseBeforeTheFirstPrompt($).catch(() => undefined);
    return next(event);
  });

  on("tool.describe", async ($, event, next) => {
    const described = await next(event);
    // Where another mod has placed the tool, that stands.
    const isOurs = described.isDeferred === undefined && (await isToBeDeferred($, event));
    return isOurs ? { ...described, isDeferred: true } : described;
  });

  on("tool.offer", { for: "list" }, async (_, event, next) => {
    const result = await next(event);
    if (result.isOffered) {
      noteOffer(event);
    }
    return result;
  });

  for (const type of ["skill_listing", "deferred_tools_delta"]) {
    on("prompt.attachment", { type }, async ($, event, next) => {
      const { text } = await next(event);
      return { text: text === null ? null : await leanText($, event, text) };
    });
  }

  on("tool.call", { tool: "ToolSearch" }, async (_, event, next) => {
    const outcome = await next(event);
    noteLoads(outcome.result);
    return outcome;
  });

  on("http.fetch", ($, event, next) => {
    if (next.origin.plugin !== "engine") {
      return next(event);
    }
    return watchRequest($, event, (request) => next(request));
  });
}
