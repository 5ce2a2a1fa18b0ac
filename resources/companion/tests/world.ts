// A client and a service in memory, beneath the companion.

import type { HttpResponse, On, PromptSubmitInput, PromptSubmitResult, SessionUsage } from "claude-code";
import { mock } from "claude-code/testing";
import type { Engine, MockClock } from "claude-code/testing";

import { expectedProof } from "../hooks/proof.ts";
import type { Call, CompanionReply, LeanChoice, Report } from "../hooks/protocol.ts";

export const TOKEN = "secret";
export const PORT = 4000;
export const SESSION = "session-1";
export const USAGE = {
  input_tokens: 3,
  output_tokens: 1,
  cache_read_input_tokens: 9000,
  cache_creation_input_tokens: 0,
};
const NOTHING_TO_DO: CompanionReply = {
  refresh: null,
  compact: null,
  proposal: null,
  orderId: null,
  wakeInMs: null,
  wasAskedFor: false,
  listens: false,
  line: null,
  warning: null,
  menu: null,
  question: null,
  answer: null,
  say: [],
  mayHold: false,
  verdict: null,
  hold: null,
};

export function response(status: number, content: object): HttpResponse {
  return { status, ok: status === 200, headers: {}, text: JSON.stringify(content) };
}

export class World {
  /** All that reached the service's port. */
  readonly requests: { url: string; authorization?: string; body?: string }[] = [];
  readonly reports: Report[] = [];
  readonly completions: object[] = [];
  readonly logged: string[] = [];
  warning: string | undefined;

  reply: (report: Report) => Partial<CompanionReply> = () => ({});
  prove = (challenge: string): Promise<string> => expectedProof(TOKEN, challenge, PORT);
  replyStatus = 200;
  configuration: object | undefined;
  leanChoice: LeanChoice = { tools: [], skills: [] };
  breakdown: object | undefined;
  replyMs = 0;
  completionMs = 0;
  completionFails = false;

  private readonly clock: MockClock;
  private lastHeard = { isAChallenge: false };

  constructor(
    private readonly $: Engine,
    on: On,
  ) {
    this.clock = mock.clock(on);
    this.playTheClient(on);
    this.playTheService(on);
  }

  get calls(): Call[] {
    return this.reports.flatMap((report) => report.calls);
  }

  /** Answers the next report in this way, and later ones with nothing to do. */
  replyOnce(reply: Partial<CompanionReply>): void {
    this.reply = (): Partial<CompanionReply> => {
      this.reply = (): Partial<CompanionReply> => ({});
      return reply;
    };
  }

  /** The clock does not wait for a digest. After a challenge, the companion is busy until it is heard again. */
  async settle(): Promise<void> {
    let before;
    do {
      before = this.lastHeard;
      await this.clock.settle();
    } while (this.lastHeard !== before || before.isAChallenge);
  }

  async advance(ms: number): Promise<void> {
    await this.settle();
    await this.clock.advance(ms);
    await this.settle();
  }

  async start(): Promise<void> {
    await this.$.session.start({ cwd: "/project", surface: "terminal", isInteractive: true });
    await this.settle();
  }

  async step(agentId?: string): Promise<void> {
    const chunks = this.$.turn.step({ turnId: "turn", index: 0, model: "opus", messageCount: 1, agentId });
    while ((await chunks.next()).done !== true);
  }

  /** A step, and the wait until it is reported. */
  async reportedStep(agentId?: string): Promise<void> {
    await this.step(agentId);
    await this.advance(1000);
  }

  submit(more: Partial<PromptSubmitInput> = {}): Promise<PromptSubmitResult> {
    return this.$.prompt.submit({ text: "Go on.", wait: false, origin: { kind: "composer" }, ...more });
  }

  async end(): Promise<void> {
    await this.$.session.end({ reason: "clear", sessionId: SESSION, resume: { id: SESSION } });
  }

  private playTheClient(on: On): void {
    on("session.start", (_, { cwd }) => ({ cwd }));
    on("session.end", (_, { sessionId }) => ({ sessionId }));
    on("prompt.submit", (_, { text }) => ({ text }));
    // eslint-disable-next-line @typescript-eslint/require-await -- a step has to be a stream
    on("turn.step", async function* (_, { turnId, index, model }) {
      yield* [];
      return { turnId, index, answer: "", toolUses: [], stopReason: "end_turn", usage: { ...USAGE, model } };
    });
    on("session.id", () => ({ value: SESSION }));
    on("session.root", () => ({ value: "/project" }));
    on("session.model", () => ({ value: "opus" }));
    on("session.version", () => ({ value: { version: "2.1.358" } }));
    on("session.usage", () => ({
      value: { rateLimits: [], context: { breakdown: this.breakdown } } as unknown as SessionUsage,
    }));
    on("config.list", () => ({ value: [] }));
    on("agent.list", () => ({ value: [] }));
    on("ui.status", (_, { text }) => {
      this.lastHeard = { isAChallenge: false };
      this.warning = text;
      return { value: undefined };
    });
    on("ui.invalidate", () => ({ value: undefined }));
    on("ui.log", (_, { text }) => {
      this.logged.push(text);
      return { value: undefined };
    });
    on("model.complete", async (_, request) => {
      this.completions.push(request);
      await this.wait(this.completionMs);
      return this.completionFails ? { deny: "overloaded" } : { value: { isAnswered: true, text: "", usage: USAGE } };
    });
  }

  private playTheService(on: On): void {
    const installation = { home: "/cachepin", start: ["start"] };
    const address = { port: PORT, token: TOKEN, socket: null };
    const started = { exitCode: 0, stdout: "", stderr: "", isStdoutTruncated: false, isStderrTruncated: false };
    const file = (path: string): object | undefined =>
      ({ "service.json": address, "cachepin.json": installation, "config.json": this.configuration })[
        path.split("/").at(-1) ?? ""
      ];
    on("fs.exists", (_, { path }) => ({ value: file(path) !== undefined }));
    on("fs.read", (_, { path }) => ({ value: JSON.stringify(file(path)) }));
    on("process.run", () => ({ value: started }));
    on("http.fetch", async (_, { url, init }) => {
      const body = init?.body as string | undefined;
      this.lastHeard = { isAChallenge: body === undefined };
      this.requests.push({ url, authorization: init?.headers?.authorization, body });
      if (body === undefined) {
        return { value: response(200, { proof: await this.prove(url.split("challenge=")[1] ?? "") }) };
      }
      if (url.endsWith("/lean")) {
        await this.wait(this.replyMs);
        return { value: response(this.replyStatus, this.leanChoice) };
      }
      const report = JSON.parse(body) as Report;
      this.reports.push(report);
      const reply = { ...NOTHING_TO_DO, ...this.reply(report) };
      await this.wait(this.replyMs);
      return { value: response(this.replyStatus, reply) };
    });
  }

  private async wait(ms: number): Promise<void> {
    if (ms > 0) {
      await this.clock.sleep(ms);
    }
  }
}
