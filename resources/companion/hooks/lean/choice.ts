// Which tools and skills a conversation loads on demand. The service chooses once, and the conversation keeps that.

import type { EngineInterface } from "claude-code";

import { inTime, PATIENCE_MS } from "../patience.ts";
import type { LeanChoice, LeanQuestion } from "../protocol.ts";
import { ask, readInstallation } from "../service.ts";
import { state } from "../session.ts";

const KEPT = { plugin: "cachepin", key: "leanChoice" } as const;
const NOTHING: LeanChoice = { tools: [], skills: [] };
/** Nobody waits for so long. But a service that is busy with an import is no reason to stand aside. */
const SLOWEST_ANSWER_MS = 25_000;

/** One that has begun without a choice never gets one, since that would change its earlier messages. */
export function noteSessionStart(source: string): void {
  if (source !== "compact") {
    state.mayChoose = source === "startup" || source === "clear";
    state.leanAnswer = undefined;
  }
}

/** The client remembers the first answer for each tool, and may ask before the first prompt. */
export async function chosenTools($: EngineInterface): Promise<string[]> {
  return (await (state.mayChoose ? answerOfTheService($) : keptChoice($))).tools;
}

/** The client stores it in the transcript, so it survives a resume, a fork and a compaction. */
export async function keptChoice($: EngineInterface): Promise<LeanChoice> {
  return (await $.state.get(KEPT)).value ?? NOTHING;
}

export async function chooseBeforeTheFirstPrompt($: EngineInterface): Promise<void> {
  if (!state.mayChoose) {
    return;
  }
  try {
    const choice = await whatApplies($, await answerOfTheService($));
    if (!isEmpty(choice)) {
      await $.state.set(KEPT, choice, { lasts: "transcript" });
    }
  } finally {
    state.mayChoose = false;
  }
}

export async function dropFromTheChoice($: EngineInterface, tools: string[]): Promise<void> {
  const choice = await keptChoice($);
  const rest = choice.tools.filter((tool) => !tools.includes(tool));
  if (rest.length < choice.tools.length) {
    await $.state.set(KEPT, { ...choice, tools: rest }, { lasts: "transcript" });
  }
}

function isEmpty(choice: LeanChoice): boolean {
  return choice.tools.length === 0 && choice.skills.length === 0;
}

/** The service's names are those of bundled skills. A user's own skill may have the same name. */
async function whatApplies($: EngineInterface, answer: LeanChoice): Promise<LeanChoice> {
  if (isEmpty(answer)) {
    return NOTHING;
  }
  const { breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const hasToolSearch = breakdown?.categories.some((category) => category.kind === "deferred") ?? false;
  if (!hasToolSearch) {
    return NOTHING;
  }
  const listed = breakdown?.skills?.skillFrontmatter ?? [];
  const isBundled = (name: string): boolean => {
    const namesakes = listed.filter((skill) => skill.name === name);
    return namesakes.length === 1 && namesakes[0]?.source === "built-in";
  };
  return { tools: answer.tools, skills: answer.skills.filter(isBundled) };
}

function answerOfTheService($: EngineInterface): Promise<LeanChoice> {
  state.leanAnswer ??= inTime($, PATIENCE_MS, askForAChoice($)).then((answer) => answer ?? NOTHING);
  return state.leanAnswer;
}

async function askForAChoice($: EngineInterface): Promise<LeanChoice> {
  if (!(await isSwitchedOn($))) {
    return NOTHING;
  }
  const question: LeanQuestion = { client: (await $.session.version()).version, model: await $.session.model() };
  const answer = await ask($, "lean", JSON.stringify(question), SLOWEST_ANSWER_MS);
  return answer === undefined ? NOTHING : (JSON.parse(answer) as LeanChoice);
}

/** This only spares those who have not agreed the wait for a service that is starting. */
async function isSwitchedOn($: EngineInterface): Promise<boolean> {
  const file = `${(await readInstallation($)).home}/config.json`;
  return (await $.fs.exists(file)) && /"lean_prompt"\s*:\s*true/.test(await $.fs.read(file));
}
