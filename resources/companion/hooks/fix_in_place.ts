// Has the service fix a request's body on its way to a server that is not Anthropic's.

import type { EngineInterface } from "claude-code";

import { inTime, PATIENCE_MS } from "./patience.ts";
import type { Send, Verdict } from "./protocol.ts";
import { report } from "./reporter.ts";
import { mayBeFixed } from "./sends.ts";
import { ANSWER_MS, ask } from "./service.ts";
import { state } from "./session.ts";

const VERDICT_LIFE_MS = 60_000;
/** The client lets a mod send 4 MiB. The fixed body is a little longer, and has to come back too. */
const LARGEST_BODY_BYTES = 4_000_000;

export function isLeftAlone(send: Send): boolean {
  return !mayBeFixed(send) || knownVerdict(send) === "leave";
}

/** Undefined leaves the body as it is. */
export function fixInTime($: EngineInterface, send: Send, agent: string, body: string): Promise<string | undefined> {
  return inTime($, PATIENCE_MS, fixBody($, send, agent, body));
}

async function fixBody($: EngineInterface, send: Send, agent: string, body: string): Promise<string | undefined> {
  const verdict = knownVerdict(send) ?? (await askForVerdict($, send));
  if (verdict !== "fix") {
    return undefined;
  }
  if (body.length * 3 > LARGEST_BODY_BYTES && new TextEncoder().encode(body).length > LARGEST_BODY_BYTES) {
    if (!state.metTooLargeABody) {
      $.ui.toast("cachepin: this conversation is now too large to fix in place. `cachepin run` has no such limit.");
    }
    state.metTooLargeABody = true;
    return undefined;
  }
  const [session, project] = await Promise.all([$.session.id(), $.session.root()]);
  const facts = { origin: send.origin, agent, session, project };
  const query = Object.entries(facts).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  const answer = await ask($, `fix?${query.join("&")}`, body, ANSWER_MS);
  return answer === "" ? undefined : answer;
}

function verdictKey(send: Send): string {
  return `${send.origin} ${send.model}`;
}

function knownVerdict(send: Send): Verdict | undefined {
  const known = state.verdicts.get(verdictKey(send));
  return known !== undefined && known.until > Date.now() ? known.verdict : undefined;
}

async function askForVerdict($: EngineInterface, send: Send): Promise<Verdict | undefined> {
  const reply = await report($, { fix: { origin: send.origin, model: send.model } });
  if (reply?.verdict && reply.verdict !== "undecided") {
    state.verdicts.set(verdictKey(send), { verdict: reply.verdict, until: Date.now() + VERDICT_LIFE_MS });
  }
  return reply?.verdict ?? undefined;
}
