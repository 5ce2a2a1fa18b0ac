// When to report to the service, and what to do with its reply.

import type { EngineInterface } from "claude-code";

import { carryOut, readOrder } from "./actions/index.ts";
import { gather } from "./facts.ts";
import type { Journal } from "./journal.ts";
import { inTime } from "./patience.ts";
import { propose } from "./proposal.ts";
import { MAIN } from "./protocol.ts";
import type { Call, CompanionReply, Order, Question, Report } from "./protocol.ts";
import { show } from "./screen.ts";
import { ANSWER_MS, ask, STAND_ASIDE_MS } from "./service.ts";
import { endSession, state } from "./session.ts";

/** Quick steps are reported together. */
export const REPORT_DELAY_MS = 1000;
/** A service that has just shown to be alive may be busy with a report, as with the day's first price. */
const REPORT_MS = 25_000;
/** The longest that a click on Compact waits. */
const LISTEN_MS = 5000;
const MOST_UNHEEDED = 100;

export function reportIn($: EngineInterface, delayMs: number): void {
  const dueAt = Date.now() + delayMs;
  if (dueAt < state.timerDueAt) {
    cancelTimer();
    state.timerDueAt = dueAt;
    state.timer = $.clock.after(delayMs, () => {
      state.timerDueAt = Infinity;
      for (const ended of state.endedJournals) {
        void report($, {}, ended);
      }
      void report($, {});
    });
  }
}

export async function reportTheEnd($: EngineInterface, sessionId: string, limitMs: number): Promise<void> {
  const ended = endSession(sessionId);
  cancelTimer();
  show($, undefined);
  propose($, null);
  await inTime($, limitMs, report($, {}, ended));
}

function cancelTimer(): void {
  state.timer?.cancel();
  state.timerDueAt = Infinity;
}

/** One at a time, so that the service hears everything in order. Never rejects. */
export function report($: EngineInterface, question: Question, ended?: Journal): Promise<CompanionReply | undefined> {
  const reply = state.reporting.then(() => exchange($, question, ended ?? state.journal)).catch(() => undefined);
  state.reporting = reply;
  return reply;
}

async function exchange($: EngineInterface, question: Question, told: Journal): Promise<CompanionReply | undefined> {
  const facts = await gather($, told, question);
  const askedAt = Date.now();
  const answer = await ask($, "report", JSON.stringify(facts), REPORT_MS);
  if (answer === undefined) {
    noteUnheeded(facts);
    show($, undefined);
    propose($, null);
    if (!facts.ended) {
      reportIn($, STAND_ASIDE_MS);
    }
    return undefined;
  }
  told.forget(facts);
  state.unheeded = state.unheeded.filter((id) => !facts.unheeded.includes(id));
  if (facts.ended && told.calls.length === 0) {
    state.endedJournals.delete(told);
  }
  const reply = JSON.parse(answer) as CompanionReply;
  if (told === state.journal) {
    obey($, reply);
    propose($, isStillAsReported(facts) ? reply.proposal : null);
  }
  const order = readOrder(reply);
  if (order !== undefined) {
    // The order is for the request that the report showed. The conversation may have gone on, or expired, since.
    const after = facts.conversations.find((conversation) => conversation.agent === order.agent)?.last;
    const isFresh = told === state.journal && Date.now() - askedAt < ANSWER_MS;
    if (isFresh && after !== undefined && after === told.conversation(after.agent).last) {
      void carryOutAndReport($, order, after, facts);
    } else {
      noteUnheeded(facts);
      reportIn($, 0);
    }
  }
  return reply;
}

/** The user may have gone on, or declined, while the service was answering. */
function isStillAsReported(facts: Report): boolean {
  const reported = facts.conversations.find((conversation) => conversation.agent === MAIN);
  const now = state.journal.conversations.get(MAIN);
  return state.idle && reported?.last === now?.last && reported?.settledTokens === now?.settledTokens;
}

async function carryOutAndReport($: EngineInterface, order: Order, after: Call, facts: Report): Promise<void> {
  const { journal } = state;
  state.underWay = { order, after };
  try {
    if (!(await carryOut($, order, after))) {
      noteUnheeded(facts);
    }
  } finally {
    state.underWay = undefined;
    if (journal.endedAs !== undefined) {
      state.endedJournals.add(journal);
    }
    reportIn($, 0);
  }
}

/** The service then frees what it has reserved for the order. The earliest reports are the ones that it got. */
function noteUnheeded(facts: Report): void {
  state.unheeded = [...state.unheeded, facts.id].slice(0, MOST_UNHEEDED);
}

function obey($: EngineInterface, reply: CompanionReply): void {
  state.mayHold = reply.mayHold;
  show($, reply);
  for (const text of reply.say) {
    if (!state.journal.said.has(text)) {
      state.journal.said.add(text);
      $.ui.log(text);
    }
  }
  if (reply.wakeInMs !== null) {
    reportIn($, reply.wakeInMs);
  }
  if (reply.listens) {
    reportIn($, LISTEN_MS);
  }
}
