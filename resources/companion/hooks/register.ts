// The companion reports to cachepin's service, and obeys it. Every decision is made there.
//
// All that uses `$` is in this one file, where the client's `plugin validate` can follow it.

import type { EngineInterface, HttpInit, HttpResponse, On, Timer, TurnStepInput, TurnStepResult } from "claude-code";

import { Journal } from "./journal.ts";
import { expectedProof, newChallenge } from "./proof.ts";
import { MAIN, PROTOCOL } from "./protocol.ts";
import type { Call, Choices, CompanionReply, Question, Report, Send, Verdict } from "./protocol.ts";
import { mayBeFixed, readRequest, REFRESH_PROMPT } from "./sends.ts";

/** The longest that a request or a prompt ever waits for the service, its start included. */
const PATIENCE_MS = 3000;
const ANSWER_MS = 2000;
/** A service that has just shown to be alive may be busy with a report, as with the day's first price. */
const REPORT_MS = 25_000;
const START_MS = 25_000;
const STAND_ASIDE_MS = 30_000;
/** Quick steps are reported together. */
const REPORT_DELAY_MS = 1000;
const VERDICT_LIFE_MS = 60_000;
/** The client lets a mod send 4 MiB. The fixed body is a little longer, and has to come back too. */
const LARGEST_BODY_BYTES = 4_000_000;
const MOST_UNHEEDED = 100;
const COMMANDS_THAT_MAY_CHANGE_THE_KEY = ["effort", "model", "login", "logout"];

interface Installation {
  home: string;
  start: string[];
}

interface Address {
  port: number;
  token: string;
  /** Where the system has such sockets. Unlike a port, one never goes through a company's proxy. */
  socket: string | null;
}

let journal = new Journal();
/** Of sessions that have ended, with something that the service has not heard yet. */
const endedJournals = new Set<Journal>();
let unheeded: string[] = [];
let address: Address | undefined;
let asideUntil = 0;
let hasMetTheService = false;
let reporting: Promise<unknown> = Promise.resolve();
let timer: Timer | undefined;
let timerDueAt = Infinity;
let interactive = false;
let idle = false;
let waitingFor: string | undefined;
let choicesAtLastStep: Choices | undefined;
let commandsSinceLastStep: Record<string, string> = {};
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

  on("config.set", async ($, event, next) => {
    const result = await next(event);
    reportIn($, 0);
    return result;
  });

  on("command.run", async ($, event, next) => {
    if (COMMANDS_THAT_MAY_CHANGE_THE_KEY.includes(event.command)) {
      commandsSinceLastStep[event.command] = event.args.trim();
    }
    const result = await next(event);
    reportIn($, 0);
    return result;
  });

  on("session.end", async ($, event, next) => {
    const ended = journal;
    ended.endedAs = event.sessionId;
    endedJournals.add(ended);
    journal = new Journal();
    heldAt = undefined;
    cancelTimer();
    $.ui.status(undefined);
    await inTime($, next.budget.remainingMs / 2, report($, {}, ended));
    return next(event);
  });

  on("turn.step", async function* ($, event, next) {
    const startedAt = Date.now();
    journal.begin(event.agentId ?? MAIN, startedAt);
    if (event.agentId === undefined) {
      commandsSinceLastStep = {};
      void noteChoices($);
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
      const id = crypto.randomUUID();
      journal.add({ id, kind: "compaction", agent, startedAt, endedAt: Date.now(), send, model: send.model, usage });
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
    if (refreshing !== undefined && request.looksLikeARefresh) {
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

async function noteChoices($: EngineInterface): Promise<void> {
  choicesAtLastStep = await readChoices($);
}

async function readChoices($: EngineInterface): Promise<Choices> {
  const [model, rows] = await Promise.all([$.session.model(), $.config.list().catch(() => [])]);
  const switchedOn = rows.filter((row) => row.value === true).map((row) => row.key);
  return { model, fast: switchedOn.includes("fast"), thinking: switchedOn.includes("thinking") };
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
    id: crypto.randomUUID(),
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
    effort: step.effort,
    consultations: result?.serverToolUses?.filter((use) => use.name === "advisor").length,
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

async function refresh($: EngineInterface, id: string, after: Call): Promise<void> {
  const { agent } = after;
  const ownJournal = journal;
  const startedAt = Date.now();
  const current: { send: Send | undefined } = { send: undefined };
  refreshing = current;
  const from = agent === MAIN ? {} : { agentId: agent };
  const result = await $.model.complete({ from, prompt: REFRESH_PROMPT, maxTokens: 1 }).catch(() => undefined);
  refreshing = undefined;
  const model = result?.model ?? after.model;
  const usage = result?.usage;
  const { send } = current;
  ownJournal.add({ id, kind: "refresh", agent, startedAt, endedAt: Date.now(), send, model, usage, after });
  const conversation = ownJournal.conversation(agent);
  if (conversation.last === after) {
    if (usage !== undefined && usage.cache_read_input_tokens + usage.cache_creation_input_tokens > 0) {
      conversation.refreshedAt = startedAt;
    } else {
      conversation.refreshFailed = true;
    }
  }
  if (ownJournal.endedAs !== undefined) {
    endedJournals.add(ownJournal);
  }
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
  const answer = await ask($, `fix?${query.join("&")}`, body, ANSWER_MS);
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
      for (const ended of endedJournals) {
        void report($, {}, ended);
      }
      void report($, {});
    });
  }
}

function cancelTimer(): void {
  timer?.cancel();
  timerDueAt = Infinity;
}

/** One at a time, so that the service hears everything in order. Never rejects. */
function report($: EngineInterface, question: Question, ended?: Journal): Promise<CompanionReply | undefined> {
  const orders = reporting.then(() => exchange($, question, ended ?? journal)).catch(() => undefined);
  reporting = orders;
  return orders;
}

async function exchange($: EngineInterface, question: Question, told: Journal): Promise<CompanionReply | undefined> {
  const facts = await gather($, told, question);
  const askedAt = Date.now();
  const answer = await ask($, "report", JSON.stringify(facts), REPORT_MS);
  if (answer === undefined) {
    noteUnheeded(facts);
    $.ui.status(undefined);
    if (!facts.ended) {
      reportIn($, STAND_ASIDE_MS);
    }
    return undefined;
  }
  told.forget(facts.calls);
  unheeded = unheeded.filter((id) => !facts.unheeded.includes(id));
  if (facts.ended && told.calls.length === 0) {
    endedJournals.delete(told);
  }
  const orders = JSON.parse(answer) as CompanionReply;
  if (told === journal) {
    obey($, orders);
  }
  if (orders.refresh !== null && orders.orderId !== null) {
    // The order is for the request that the report showed. The conversation may have gone on, or expired, since.
    const after = facts.conversations.find((conversation) => conversation.agent === orders.refresh)?.last;
    const isFresh = told === journal && Date.now() - askedAt < ANSWER_MS;
    if (isFresh && after !== undefined && after === told.conversation(after.agent).last) {
      void refresh($, orders.orderId, after);
    } else {
      noteUnheeded(facts);
      reportIn($, 0);
    }
  }
  return orders;
}

/** The service then frees what it has reserved for the order. The earliest reports are the ones that it got. */
function noteUnheeded(facts: Report): void {
  unheeded = [...unheeded, facts.id].slice(0, MOST_UNHEEDED);
}

async function gather($: EngineInterface, told: Journal, question: Question): Promise<Report> {
  const [session, version, project, choices, usage, agents] = await Promise.all([
    $.session.id(),
    $.session.version(),
    $.session.root(),
    readChoices($),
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
    id: crypto.randomUUID(),
    session: told.endedAs ?? session,
    client: version.version,
    project,
    interactive,
    ended: told.endedAs !== undefined,
    choices,
    choicesAtLastStep,
    commandsSinceLastStep,
    idle,
    waitingFor,
    promptCache: usage.promptCache,
    rateLimits: usage.rateLimits,
    conversations: [...told.conversations.values()].map((conversation) => ({ ...conversation })),
    subagents,
    calls: told.calls,
    busyWithAnOrder: refreshing !== undefined,
    unheeded,
    metTooLargeABody,
  };
}

function obey($: EngineInterface, orders: CompanionReply): void {
  mayHold = orders.mayHold;
  $.ui.status(orders.line ?? undefined);
  for (const text of orders.say) {
    if (!journal.said.has(text)) {
      journal.said.add(text);
      $.ui.log(text);
    }
  }
  if (orders.wakeInMs !== null) {
    reportIn($, orders.wakeInMs);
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
async function ask($: EngineInterface, route: string, body: string, timeoutMs: number): Promise<string | undefined> {
  if (Date.now() < asideUntil) {
    return undefined;
  }
  try {
    const service = await connect($);
    const headers = { authorization: `Bearer ${service.token}`, "x-cachepin-protocol": String(PROTOCOL) };
    const response = await fetchFrom($, service, `companion/${route}`, { method: "POST", headers, body, timeoutMs });
    if (response.ok) {
      return response.text;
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
  if (address === undefined || !(await isOurs($, address))) {
    address = await findService($, installation);
  }
  if (address === undefined) {
    // `cachepin stop` holds for the sessions that were running.
    const wasStopped = hasMetTheService && (await $.fs.exists(`${installation.home}/stopped`));
    if (!wasStopped) {
      await $.process.run(installation.start, { timeoutMs: START_MS });
      address = await findService($, installation);
    }
  } else if (!hasMetTheService) {
    // Only the helper knows which cachepin is installed now. It replaces a service that is older.
    void $.process.run(installation.start, { timeoutMs: START_MS }).catch(() => undefined);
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
  return (await isOurs($, written)) ? written : undefined;
}

/** Throws for a service that holds the port and does not answer. Starting another would not help. */
async function isOurs($: EngineInterface, where: Address): Promise<boolean> {
  const startedAt = Date.now();
  try {
    const challenge = newChallenge();
    const response = await fetchFrom($, where, `health?challenge=${challenge}`, {});
    const health = JSON.parse(response.text) as { proof?: string };
    return health.proof === (await expectedProof(where.token, challenge, where.socket ? 0 : where.port));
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
  return $.http.fetch(url, { timeoutMs: ANSWER_MS, ...init, socketPath, redirect: "manual" });
}
