// The companion reports to cachepin's service, and obeys it. Every decision is made there.
//
// The client allows one entry module, and one hook without a matcher for each event. They only dispatch.

import type { On } from "claude-code";

import { compactWithTheWords, isOurCompaction } from "./actions/compact.ts";
import { drawBand } from "./band.tsx";
import { watchCompaction, watchStep } from "./calls.ts";
import { answerOurCommand, COMMAND, registerOurCommand } from "./command.ts";
import { noteCommand } from "./facts.ts";
import { reasonToHold } from "./hold.ts";
import { chooseBeforeTheFirstPrompt, noteSessionStart } from "./lean/choice.ts";
import { noteLoads } from "./lean/listing.ts";
import { isToBeDeferred, leanText, noteOffer } from "./lean/prompt.ts";
import { propose } from "./proposal.ts";
import { MAIN } from "./protocol.ts";
import { REPORT_DELAY_MS, reportIn, reportTheEnd } from "./reporter.ts";
import { watchRequest } from "./requests.ts";
import { noteResume } from "./resume.ts";
import { show } from "./screen.ts";
import { state } from "./session.ts";
import { priceTheSwitch, runFastCommand } from "./switches.ts";
import { compactFirst } from "./ways.ts";
import { carryTheRow } from "./words/keep.ts";

export function register(on: On): void {
  on("session.start", ($, event, next) => {
    state.interactive = event.isInteractive;
    void registerOurCommand($).catch(() => undefined);
    reportIn($, 0);
    return next(event);
  });

  on("classic.SessionStart", ($, event, next) => {
    noteSessionStart(event.source);
    noteResume($, event);
    return next(event);
  });

  on("classic.PreModelSwitch", async ($, event, next) => priceTheSwitch($, event, await next(event)));

  on("session.state", ($, event, next) => {
    state.waitingFor = event.waitingFor;
    state.idle = event.status === "idle";
    if (event.status === "busy") {
      show($, undefined);
    }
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
    let result;
    if (event.command === COMMAND) {
      result = await answerOurCommand($, event.args);
    } else if (event.command === "fast") {
      result = await runFastCommand($, event, () => next(event));
    } else {
      result = await next(event);
    }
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
    if (state.isCompactingFirst && event.agentId === undefined) {
      return compactFirst($, event, () => next(event));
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
