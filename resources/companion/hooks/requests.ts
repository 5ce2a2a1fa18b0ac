// Sees each request of the client leave. One to a model is noted, and may be fixed on its way.

import type { Args, EngineInterface, ResultOf } from "claude-code";

import { claimAsCompaction } from "./actions/compact.ts";
import { claimAsRefresh, refusedRetry } from "./actions/refresh.ts";
import { fixInTime, isLeftAlone } from "./fix_in_place.ts";
import { MAIN } from "./protocol.ts";
import { REPORT_DELAY_MS, reportIn } from "./reporter.ts";
import { readRequest } from "./sends.ts";
import { state } from "./session.ts";

export async function watchRequest(
  $: EngineInterface,
  event: Args<"http.fetch">,
  pass: (event: Args<"http.fetch">) => Promise<ResultOf["http.fetch"]>,
): Promise<ResultOf["http.fetch"]> {
  const body = event.init?.body;
  if (typeof body !== "string") {
    return pass(event);
  }
  const request = readRequest(event.url, body);
  if (request === undefined) {
    return pass(event);
  }
  const refreshTry = claimAsRefresh(request);
  if (refreshTry === "retry") {
    return { value: refusedRetry() };
  }
  const { send } = request;
  const agent = event.init?.headers?.["x-claude-code-agent-id"] ?? MAIN;
  const isNoted = refreshTry === undefined && !request.onlyCounts && !claimAsCompaction(request, agent);
  const noteAnswer = isNoted ? state.journal.noteSend(agent, send) : undefined;
  const fixed = isLeftAlone(send) ? undefined : await fixInTime($, send, agent, body);
  try {
    const result = await pass(fixed === undefined ? event : { ...event, init: { ...event.init, body: fixed } });
    send.status = result.value?.status ?? 0;
    send.requestId = result.value?.headers["request-id"];
    return result;
  } finally {
    noteAnswer?.();
    reportIn($, REPORT_DELAY_MS);
  }
}
