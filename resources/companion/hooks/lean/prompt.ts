// Applies the conversation's choice to what the client is about to tell the model.

import type { EngineInterface, PromptAttachmentInput, ToolDescribeInput, ToolOfferInput } from "claude-code";

import { MAIN } from "../protocol.ts";
import { state } from "../session.ts";
import { chosenTools, dropFromTheChoice, keptChoice } from "./choice.ts";
import { isAListOfDeferredTools, withDeferredTools, withSkillsByName } from "./texts.ts";

export async function isToBeDeferred($: EngineInterface, tool: ToolDescribeInput): Promise<boolean> {
  if (tool.provider.plugin !== "engine" || tool.isDeferred === true) {
    return false;
  }
  state.toolsInFront.add(tool.tool);
  return (await chosenTools($)).includes(tool.tool);
}

/** A subagent may have fewer tools than its parent. */
export function noteOffer(offer: ToolOfferInput): void {
  const agent = offer.agentId ?? MAIN;
  const tools = state.journal.offeredTools.get(agent) ?? new Set();
  state.journal.offeredTools.set(agent, tools.add(offer.tool));
}

export async function leanText($: EngineInterface, attachment: PromptAttachmentInput, text: string): Promise<string> {
  const choice = await keptChoice($);
  if (attachment.type === "skill_listing") {
    return withSkillsByName(text, choice.skills);
  }
  if (attachment.agentId === undefined && !isAListOfDeferredTools(text)) {
    // Resumed before it had named them itself, the client appends them whole. They then save nothing.
    await dropFromTheChoice($, text.split("\n"));
    return text;
  }
  // The client itself names the tools that we defer only from the second request on.
  const offered = state.journal.offeredTools.get(attachment.agentId ?? MAIN);
  return withDeferredTools(
    text,
    choice.tools.filter((tool) => offered?.has(tool)),
  );
}
