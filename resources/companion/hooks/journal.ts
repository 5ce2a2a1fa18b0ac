// What has happened in this session, kept until the service has heard it.

import { MAIN } from "./protocol.ts";
import type { Call, Conversation, Listing, Report, Resumed, Send } from "./protocol.ts";
import { succeeded } from "./sends.ts";

/** While the service is away. Transcripts hold most of what is dropped. */
const MOST_UNREPORTED = 500;

export function cachedTokens(call: Call | undefined): number | undefined {
  return call?.usage && call.usage.cache_read_input_tokens + call.usage.cache_creation_input_tokens;
}

export class Journal {
  readonly conversations = new Map<string, Conversation>();
  /** The session's id, once it has ended. The client gives only that of the current one. */
  endedAs: string | undefined;
  resumed: Resumed | undefined;
  readonly said = new Set<string>();
  /** By agent. */
  readonly offeredTools = new Map<string, Set<string>>();
  readonly loadedTools = new Set<string>();
  /** It is read after the first step, and is empty again once the service has heard it. */
  listing: Promise<Listing | undefined> | undefined;
  private unreported: Call[] = [];
  /** For each agent with a step or a compaction under way, the requests that it has sent meanwhile. */
  private readonly underWay = new Map<string, Send[]>();
  private readonly justCompacted = new Set<string>();

  begin(agent: string, now: number): void {
    const conversation = this.conversation(agent);
    if (conversation.last !== undefined) {
      conversation.longestGapMs = Math.max(conversation.longestGapMs, now - conversation.last.startedAt);
    }
    if (agent === MAIN) {
      this.resumed = undefined;
    }
    conversation.last = undefined;
    conversation.refreshedAt = undefined;
    conversation.refreshFailed = false;
    this.underWay.set(agent, []);
  }

  /** Gives what to call once the request has its status. */
  noteSend(agent: string, send: Send): () => void {
    const sends = this.underWay.get(agent);
    return () => {
      if (sends !== undefined && this.underWay.get(agent) === sends) {
        sends.push(send);
      } else {
        this.addSideRequest(agent, send);
      }
    };
  }

  /** A side request, such as for a title, may run beside the agent's own. It has no tools. */
  takeOwnSend(agent: string): Send | undefined {
    const sends = this.underWay.get(agent) ?? [];
    this.underWay.delete(agent);
    const answered = sends.filter(succeeded).sort((one, other) => one.startedAt - other.startedAt);
    const own = answered.find((send) => send.hasTools) ?? answered.at(-1);
    for (const send of sends) {
      if (send !== own) {
        this.addSideRequest(agent, send);
      }
    }
    return own;
  }

  addStep(call: Call): void {
    const conversation = this.conversation(call.agent);
    const tokens = cachedTokens(call);
    this.add(call);
    conversation.last = call;
    conversation.firstTokens ??= tokens;
    if (tokens !== undefined && this.justCompacted.delete(call.agent)) {
      conversation.settledTokens = tokens;
    }
  }

  noteCompacted(agent: string): void {
    this.conversation(agent).last = undefined;
    this.justCompacted.add(agent);
  }

  add(call: Call): void {
    this.unreported = [...this.unreported, call].slice(-MOST_UNREPORTED);
  }

  get calls(): Call[] {
    return this.unreported;
  }

  forget(reported: Report): void {
    this.unreported = this.unreported.filter((call) => !reported.calls.includes(call));
    for (const tool of reported.loadedTools) {
      this.loadedTools.delete(tool);
    }
    if (reported.listing !== undefined) {
      this.listing = Promise.resolve(undefined);
    }
  }

  conversation(agent: string): Conversation {
    let conversation = this.conversations.get(agent);
    if (conversation === undefined) {
      conversation = { agent, last: undefined, refreshedAt: undefined, refreshFailed: false, longestGapMs: 0 };
      this.conversations.set(agent, conversation);
    }
    return conversation;
  }

  private addSideRequest(agent: string, send: Send): void {
    const { startedAt, model } = send;
    const id = crypto.randomUUID();
    this.add({ id, kind: "side", agent, startedAt, endedAt: Date.now(), send, model, usage: undefined });
  }
}
