// What a report says.

import type { EngineInterface } from "claude-code";

import type { Journal } from "./journal.ts";
import type { Choices, Question, Report } from "./protocol.ts";
import { readReadiness } from "./readiness.ts";
import { state } from "./session.ts";

const COMMANDS_THAT_MAY_CHANGE_THE_KEY = ["effort", "model", "login", "logout"];
const OUR_STATUS_LINE = /cachepin['"]? ['"]?statusline|# cachepin's status line$/;

export async function gather($: EngineInterface, told: Journal, question: Question): Promise<Report> {
  // The client is busy with the prompt or the command that asks, but no turn is running.
  const idle = state.idle || [question.hold, question.command, told.resumed].some((one) => one !== undefined);
  const [session, version, project, choices, usage, agents, readiness, listing, hasOurStatusLine] = await Promise.all([
    $.session.id(),
    $.session.version(),
    $.session.root(),
    readChoices($),
    $.session.usage(),
    $.agent.list().catch(() => []), // it is refused while a session starts or ends
    readReadiness($, idle),
    told.listing,
    showsOurStatusLine($).catch(() => false),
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
    interactive: state.interactive,
    ended: told.endedAs !== undefined,
    choices,
    choicesAtLastStep: state.choicesAtLastStep,
    commandsSinceLastStep: state.commandsSinceLastStep,
    idle,
    waitingFor: state.waitingFor,
    promptCache: usage.promptCache,
    rateLimits: usage.rateLimits,
    conversations: [...told.conversations.values()].map((conversation) => ({ ...conversation })),
    subagents,
    calls: told.calls,
    readiness,
    hasOurStatusLine,
    resumed: told.resumed && { ...told.resumed },
    busyWithAnOrder: state.underWay !== undefined,
    unheeded: state.unheeded,
    metTooLargeABody: state.metTooLargeABody,
    listing,
    loadedTools: [...told.loadedTools],
  };
}

async function showsOurStatusLine($: EngineInterface): Promise<boolean> {
  const { statusLine } = await $.settings.read();
  return OUR_STATUS_LINE.test((statusLine as { command?: string } | undefined)?.command ?? "");
}

export function noteCommand(command: string, args: string): void {
  if (COMMANDS_THAT_MAY_CHANGE_THE_KEY.includes(command)) {
    state.commandsSinceLastStep[command] = args.trim();
  }
}

export async function noteChoices($: EngineInterface): Promise<void> {
  state.choicesAtLastStep = await readChoices($);
}

async function readChoices($: EngineInterface): Promise<Choices> {
  const [model, rows] = await Promise.all([$.session.model(), $.config.list().catch(() => [])]);
  const switchedOn = rows.filter((row) => row.value === true).map((row) => row.key);
  return { model, fast: switchedOn.includes("fast"), thinking: switchedOn.includes("thinking") };
}
