// The companion reports to cachepin's service, and obeys it. Every decision is made there.
//
// All that uses `$` is in this one file, where the client's `plugin validate` can follow it.

import type { EngineInterface, HttpInit, HttpResponse, On, Timer, TurnStepInput, TurnStepResult } from "claude-code";

import { Journal } from "./journal.ts";
import { MAIN, PROTOCOL } from "./protocol.ts";
import type { Call, Orders, Question, Report, Send, Verdict } from "./protocol.ts";
import { asksForOneToken, mayBeFixed, readRequest } from "./sends.ts";

/** The longest that a request or a prompt ever waits for the service, its start included. */
const PATIENCE_MS = 3000;
const ANSWER_MS = 2000;
const START_MS = 25_000;
const STAND_ASIDE_MS = 30_000;
/** Quick steps are reported together. */
const REPORT_DELAY_MS = 1000;
const VERDICT_LIFE_MS = 60_000;
/** The client lets a mod send 4 MiB. The fixed body is a little longer, and has to come back too. */
const LARGEST_BODY_BYTES = 4_000_000;
const ANOTHER_VERSION = [404, 409];

interface Installation {
  home: string;
  identity: string;
  start: string[];
}

interface Address {
  pid: number;
  port: number;
  token: string;
  /** Where the system has such sockets. Unlike a port, one never goes through a company's proxy. */
  socket: string | null;
}

let journal = new Journal();
let address: Address | undefined;
let asideUntil = 0;
let hasMetTheService = false;
let reporting: Promise<unknown> = Promise.resolve();
let timer: Timer | undefined;
let timerDueAt = Infinity;
let interactive = false;
let idle = false;
let waitingFor: string | undefined;
let modelAtLastStep: string | undefined;
let mayHold = false;
let heldAt: number | undefined;
let metTooLargeABody = false;
let refreshing: { send: Send | undefined } | undefined;
const verdicts = new Map<string, { verdict: Verdict; until: number }>();

export function register(on: On): void {
  on("session.start", ($, event, next) => {
    interactive = event.isInteractive;
    reportIn($, 0);
    return next(event);
  });

  on("session.state", ($, event, next) => {
    waitingFor = event.waitingFor;
    idle = event.status === "idle";
    return next(event);
  });

  on("session.end", async ($, event, next) => {
    const ended = journal;
    journal = new Journal();
    heldAt = undefined;
    cancelTimer();
    $.ui.status(undefined);
    await inTime($, next.budget.remainingMs / 2, report($, {}, { journal: ended, session: event.sessionId }));
    return next(event);
  });

  on("turn.step", async function* ($, event, next) {
    const startedAt = Date.now();
    journal.begin(event.agentId ?? MAIN, startedAt);
    if (event.agentId === undefined) {
      void noteModel($);
    }
    let result: TurnStepResult | undefined;
    let firstChunkAt: number | undefined;
    try {
      const chunks = next(event);
      const first = await chunks.next();
      firstChunkAt = Date.now();
      if (first.done === true) {
        result = first.value;
      } else {
        yield first.value;
        result = yield* chunks;
      }
      return result;
    } finally {
      noteStep($, event, result, startedAt, firstChunkAt);
    }
  });

  on("session.compact", async ($, event, next) => {
    if (event.trigger === "precompute") {
      return next(event);
    }
    const agent = event.agentId ?? MAIN;
    const startedAt = Date.now();
    journal.begin(agent, startedAt);
    const result = await next(event);
    const send = journal.takeOwnSend(agent);
    if (send !== undefined) {
      const usage = "usage" in result ? result.usage : undefined;
      journal.add({ kind: "compaction", agent, startedAt, endedAt: Date.now(), send, model: send.model, usage });
    }
    reportIn($, 0);
    return result;
  });

  on("prompt.submit", async ($, event, next) => {
    const isTypedBetweenTurns = event.origin.kind === "composer" && !event.command && event.turnId === undefined;
    if (mayHold && isTypedBetweenTurns) {
      const orders = await inTime($, PATIENCE_MS, report($, { hold: { heldAt } }));
      if (orders?.hold) {
        heldAt = Date.now();
        return { drop: orders.hold };
      }
    }
    return next(event);
  });

  on("http.fetch", async ($, event, next) => {
    const body = event.init?.body;
    if (next.origin.plugin !== "engine" || typeof body !== "string") {
      return next(event);
    }
    const request = readRequest(event.url, body);
    if (request === undefined) {
      return next(event);
    }
    const { send } = request;
    const agent = event.init?.headers?.["x-claude-code-agent-id"] ?? MAIN;
    let noteAnswer: (() => void) | undefined;
    if (refreshing !== undefined && asksForOneToken(body)) {
      if (refreshing.send !== undefined) {
        return { value: refusedRetry() };
      }
      refreshing.send = send;
    } else if (!request.onlyCounts) {
      noteAnswer = journal.noteSend(agent, send);
    }
    const isLeft = !mayBeFixed(send) || knownVerdict(send) === "leave";
    const fixed = isLeft ? undefined : await inTime($, PATIENCE_MS, fixBody($, send, agent, body));
    try {
      const result = await next(fixed === undefined ? event : { ...event, init: { ...event.init, body: fixed } });
      send.status = result.value?.status ?? 0;
      send.requestId = result.value?.headers["request-id"];
      return result;
    } finally {
      noteAnswer?.();
      reportIn($, REPORT_DELAY_MS);
    }
  });
}

async function noteModel($: EngineInterface): Promise<void> {
  modelAtLastStep = await $.session.model();
}

function noteStep(
  $: EngineInterface,
  step: TurnStepInput,
  result: TurnStepResult | undefined,
  startedAt: number,
  firstChunkAt: number | undefined,
): void {
  const agent = step.agentId ?? MAIN;
  const send = journal.takeOwnSend(agent);
  if (send === undefined && !result?.usage) {
    return;
  }
  const call: Call = {
    kind: "step",
    agent,
    startedAt: send?.startedAt ?? startedAt,
    endedAt: Date.now(),
    send,
    model: result?.usage?.model ?? step.model,
    usage: result?.usage ?? undefined,
    firstChunkAt,
    stopReason: result?.stopReason ?? undefined,
    tools: result?.toolUses.map((use) => use.name),
  };
  journal.add(call);
  journal.conversation(agent).last = call;
  reportIn($, REPORT_DELAY_MS);
}

/** The client would try a failed refresh again, and each try may cost as much as a rebuild. */
function refusedRetry(): HttpResponse {
  const error = { type: "invalid_request_error", message: "cachepin never sends a refresh twice." };
  const headers = { "content-type": "application/json", "x-should-retry": "false" };
  return { status: 400, ok: false, headers, text: JSON.stringify({ type: "error", error }) };
}

async function refresh($: EngineInterface, agent: string): Promise<void> {
  const ownJournal = journal;
  const conversation = ownJournal.conversation(agent);
  const after = conversation.last;
  if (after === undefined || refreshing !== undefined) {
    return;
  }
  const startedAt = Date.now();
  const current: { send: Send | undefined } = { send: undefined };
  refreshing = current;
  conversation.refreshedAt = startedAt;
  const from = agent === MAIN ? {} : { agentId: agent };
  const result = await $.model.complete({ from, prompt: ".", maxTokens: 1 }).catch(() => undefined);
  refreshing = undefined;
  const model = result?.model ?? after.model;
  const usage = result?.usage;
  ownJournal.add({ kind: "refresh", agent, startedAt, endedAt: Date.now(), send: current.send, model, usage, after });
  reportIn($, 0);
}

/** Undefined leaves the body as it is. */
async function fixBody($: EngineInterface, send: Send, agent: string, body: string): Promise<string | undefined> {
  const verdict = knownVerdict(send) ?? (await askForVerdict($, send));
  if (verdict !== "fix") {
    return undefined;
  }
  if (body.length * 3 > LARGEST_BODY_BYTES && new TextEncoder().encode(body).length > LARGEST_BODY_BYTES) {
    if (!metTooLargeABody) {
      $.ui.toast("cachepin: this conversation is now too large to fix in place. `cachepin run` has no such limit.");
    }
    metTooLargeABody = true;
    return undefined;
  }
  const [session, project] = await Promise.all([$.session.id(), $.session.root()]);
  const facts = { origin: send.origin, agent, session, project };
  const query = Object.entries(facts).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  const answer = await ask($, `fix?${query.join("&")}`, body);
  return answer === "" ? undefined : answer;
}

function verdictKey(send: Send): string {
  return `${send.origin} ${send.model}`;
}

function knownVerdict(send: Send): Verdict | undefined {
  const known = verdicts.get(verdictKey(send));
  return known !== undefined && known.until > Date.now() ? known.verdict : undefined;
}

async function askForVerdict($: EngineInterface, send: Send): Promise<Verdict | undefined> {
  const orders = await report($, { fix: { origin: send.origin, model: send.model } });
  if (orders?.verdict && orders.verdict !== "undecided") {
    verdicts.set(verdictKey(send), { verdict: orders.verdict, until: Date.now() + VERDICT_LIFE_MS });
  }
  return orders?.verdict ?? undefined;
}

function reportIn($: EngineInterface, delayMs: number): void {
  const dueAt = Date.now() + delayMs;
  if (dueAt < timerDueAt) {
    cancelTimer();
    timerDueAt = dueAt;
    timer = $.clock.after(delayMs, () => {
      timerDueAt = Infinity;
      void report($, {});
    });
  }
}

function cancelTimer(): void {
  timer?.cancel();
  timerDueAt = Infinity;
}

interface Ending {
  journal: Journal;
  session: string;
}

/** One at a time, so that the service hears everything once and in order. Never rejects. */
function report($: EngineInterface, question: Question, ending?: Ending): Promise<Orders | undefined> {
  const orders = reporting.then(() => exchange($, question, ending)).catch(() => undefined);
  reporting = orders;
  return orders;
}

async function exchange($: EngineInterface, question: Question, ending?: Ending): Promise<Orders | undefined> {
  if (asideUntil === Infinity) {
    return undefined;
  }
  const told = ending?.journal ?? journal;
  const facts = await gather($, told, question, ending);
  const answer = await ask($, "report", JSON.stringify(facts));
  if (answer === undefined) {
    $.ui.status(undefined);
    if (ending === undefined) {
      reportIn($, STAND_ASIDE_MS);
    }
    return undefined;
  }
  told.forget(facts.calls);
  const orders = JSON.parse(answer) as Orders;
  if (told === journal) {
    obey($, orders);
  }
  return orders;
}

async function gather($: EngineInterface, told: Journal, question: Question, ending?: Ending): Promise<Report> {
  const [session, version, project, model, usage, agents] = await Promise.all([
    $.session.id(),
    $.session.version(),
    $.session.root(),
    $.session.model(),
    $.session.usage(),
    $.agent.list().catch(() => []), // it is refused while a session starts or ends
  ]);
  const subagents = agents.map((agent) => ({
    id: agent.id,
    type: agent.type,
    parent: agent.parentId,
    status: agent.status,
    lifetime: agent.lastRequest?.cacheTtl,
  }));
  return {
    ...question,
    session: ending?.session ?? session,
    client: version.version,
    project,
    interactive,
    ended: ending !== undefined,
    model,
    modelAtLastStep,
    idle,
    waitingFor,
    promptCache: usage.promptCache,
    rateLimits: usage.rateLimits,
    conversations: [...told.conversations.values()],
    subagents,
    calls: told.calls,
    metTooLargeABody,
  };
}

function obey($: EngineInterface, orders: Orders): void {
  mayHold = orders.mayHold;
  $.ui.status(orders.line ?? undefined);
  for (const text of orders.say) {
    $.ui.toast(text);
  }
  if (orders.wakeInMs !== null) {
    reportIn($, orders.wakeInMs);
  }
  if (orders.refresh !== null) {
    void refresh($, orders.refresh);
  }
}

/** Undefined where the work has failed, or is not done in time. It then goes on unwaited. */
function inTime<T>($: EngineInterface, limitMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve) => {
    const limit = $.clock.after(limitMs, () => {
      resolve(undefined);
    });
    void work
      .catch(() => undefined)
      .then((result) => {
        limit.cancel();
        resolve(result);
      });
  });
}

/** Undefined where the service is down, slow or of another version. We then stand aside for a while. */
async function ask($: EngineInterface, route: string, body: string): Promise<string | undefined> {
  if (Date.now() < asideUntil) {
    return undefined;
  }
  try {
    const service = await connect($);
    const headers = { authorization: `Bearer ${service.token}`, "x-cachepin-protocol": String(PROTOCOL) };
    const response = await fetchFrom($, service, `companion/${route}`, { method: "POST", headers, body });
    if (response.ok) {
      return response.text;
    }
    if (ANOTHER_VERSION.includes(response.status)) {
      asideUntil = Infinity;
      return undefined;
    }
  } catch {
    // The service is away, which is no fault of this session's.
  }
  address = undefined;
  asideUntil = Date.now() + STAND_ASIDE_MS;
  return undefined;
}

/** Whoever holds the port gets neither the token nor a body before it has shown to be ours. */
async function connect($: EngineInterface): Promise<Address> {
  const installation = JSON.parse(await $.fs.read(`${$.plugin.root}/cachepin.json`)) as Installation;
  if (address === undefined || !(await isOurs($, installation, address))) {
    address = await findService($, installation);
  }
  if (address === undefined) {
    // `cachepin stop` holds for the sessions that were running.
    const wasStopped = hasMetTheService && (await $.fs.exists(`${installation.home}/stopped`));
    if (!wasStopped) {
      await $.process.run(installation.start, { timeoutMs: START_MS });
      address = await findService($, installation);
    }
  }
  if (address === undefined) {
    throw new Error("The service is not running.");
  }
  hasMetTheService = true;
  return address;
}

async function findService($: EngineInterface, installation: Installation): Promise<Address | undefined> {
  const file = `${installation.home}/service.json`;
  if (!(await $.fs.exists(file))) {
    return undefined;
  }
  const written = JSON.parse(await $.fs.read(file)) as Address;
  return (await isOurs($, installation, written)) ? written : undefined;
}

/** Throws for a service that holds the port and does not answer. Starting another would not help. */
async function isOurs($: EngineInterface, installation: Installation, where: Address): Promise<boolean> {
  const startedAt = Date.now();
  try {
    const response = await fetchFrom($, where, "health", {});
    const health = JSON.parse(response.text) as { home?: string; pid?: number };
    return health.home === installation.identity && health.pid === where.pid;
  } catch (error) {
    if (Date.now() - startedAt >= ANSWER_MS) {
      throw error;
    }
    return false;
  }
}

function fetchFrom($: EngineInterface, service: Address, route: string, init: HttpInit): Promise<HttpResponse> {
  const url = `http://127.0.0.1:${String(service.port)}/_cachepin/${route}`;
  const socketPath = service.socket ?? undefined;
  return $.http.fetch(url, { ...init, socketPath, timeoutMs: ANSWER_MS, redirect: "manual" });
}
