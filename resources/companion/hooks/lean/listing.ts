// What the first prompt lists: names, sizes and paths, and never text.

import type { EngineInterface } from "claude-code";

import type { Listing } from "../protocol.ts";
import { state } from "../session.ts";
import { keptChoice } from "./choice.ts";

export async function readListing($: EngineInterface): Promise<Listing | undefined> {
  const lean = await keptChoice($);
  const { breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  if (breakdown === undefined) {
    return undefined;
  }
  return {
    tools: [...state.toolsInFront],
    skills: (breakdown.skills?.skillFrontmatter ?? []).map(({ name, source, tokens }) => ({ name, source, tokens })),
    mcpTools: breakdown.mcpTools.map(({ name, tokens, isLoaded }) => ({ name, tokens, isLoaded })),
    memoryFiles: breakdown.memoryFiles.map(({ path, type, tokens }) => ({ path, type, tokens })),
    lean,
  };
}

/** For the result of a ToolSearch. */
export function noteLoads(result: unknown): void {
  const matches = (result as { matches?: unknown } | undefined)?.matches;
  for (const name of Array.isArray(matches) ? matches : []) {
    state.journal.loadedTools.add(String(name));
  }
}
