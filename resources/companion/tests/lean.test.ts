import type { On } from "claude-code";
import { expect, test } from "claude-code/testing";
import type { Engine } from "claude-code/testing";

import { withDeferredTools, withSkillsByName } from "../hooks/lean/texts.ts";
import { World } from "./world.ts";

const SKILLS = "Skills:\n\n- loop: Repeats.\nAlso on a timer.\n- run: Mine.\nWith care.\n- loop:fast: A plugin's.";
const SHORTENED = "Skills:\n\n- loop\n- run: Mine.\nWith care.\n- loop:fast: A plugin's.";
const TOOLS = "Load these with select:NAME\nWebFetch\nmcp__shop__buy";

function worldWithAChoice($: Engine, on: On, categories = [{ kind: "deferred" }]): World {
  const world = new World($, on);
  const skillFrontmatter = [
    { name: "loop", source: "built-in", tokens: 100 },
    { name: "run", source: "projectSettings", tokens: 50 },
  ];
  world.configuration = { lean_prompt: true };
  world.leanChoice = { tools: ["Workflow"], skills: ["loop", "run"] };
  world.breakdown = { categories, skills: { skillFrontmatter }, mcpTools: [], memoryFiles: [] };
  on("classic.SessionStart", () => ({}));
  on("prompt.attachment", (_, { text }) => ({ text }));
  on("tool.describe", (_, { description }) => ({ description }));
  return world;
}

async function begin($: Engine, world: World, source: "startup" | "resume" = "startup"): Promise<void> {
  await $.classic.SessionStart({ source });
  await world.start();
}

async function whatIsSent($: Engine): Promise<[string | null, boolean]> {
  const skills = await $.prompt.attachment({ type: "skill_listing", text: SKILLS, origin: { kind: "engine" } });
  const tool = await $.tool.describe({ tool: "Workflow", description: "", provider: { plugin: "engine", tier: "core" } });
  return [skills.text, tool.isDeferred === true];
}

test("a new conversation takes the choice, but not for the user's skill of the same name", async ($, on) => {
  const world = worldWithAChoice($, on);
  await begin($, world);
  await world.submit();
  world.leanChoice = { tools: [], skills: [] };
  await world.submit();
  expect(await whatIsSent($)).toEqual([SHORTENED, true]);
  await world.reportedStep();
  await world.reportedStep();
  expect(world.reports.flatMap((report) => report.listing?.lean ?? [])).toEqual([
    { tools: ["Workflow"], skills: ["loop"] },
  ]);
});

test("without consent, the service is not asked", async ($, on) => {
  const world = worldWithAChoice($, on);
  world.configuration = { lean_prompt: false };
  await begin($, world);
  await world.submit();
  expect(await whatIsSent($)).toEqual([SKILLS, false]);
  expect(world.requests.filter((request) => request.url.endsWith("/lean"))).toHaveLength(0);
});

test("a resumed conversation that had no choice gets none", async ($, on) => {
  const world = worldWithAChoice($, on);
  await begin($, world, "resume");
  await world.submit();
  expect(await whatIsSent($)).toEqual([SKILLS, false]);
});

test("without tool search, nothing is shortened", async ($, on) => {
  const world = worldWithAChoice($, on, [{ kind: "used" }]);
  await begin($, world);
  await world.submit();
  expect(await whatIsSent($)).toEqual([SKILLS, false]);
});

test("the first prompt waits three seconds at most, and a late answer counts for nothing", async ($, on) => {
  const world = worldWithAChoice($, on);
  await begin($, world);
  world.replyMs = 5000;
  const submitted = world.submit();
  await world.advance(3001);
  expect((await submitted).text).toBe("Go on.");
  await world.advance(3000);
  expect(await whatIsSent($)).toEqual([SKILLS, false]);
});

test("a list is changed once, and one of another shape not at all", () => {
  expect(withSkillsByName(SHORTENED, ["loop"])).toBe(SHORTENED);
  expect(withSkillsByName("* loop: Repeats.", ["loop"])).toBe("* loop: Repeats.");
  const named = withDeferredTools(TOOLS, ["Workflow"]);
  expect(named).toBe("Load these with select:NAME\nWorkflow\nWebFetch\nmcp__shop__buy");
  for (const list of [named, "Load these with select:NAME\nmcp__shop__buy", "These are gone:\nWebFetch"]) {
    expect(withDeferredTools(list, ["Workflow"])).toBe(list);
  }
});
