import { expect, test } from "claude-code/testing";

import { USAGE, World } from "./world.ts";

const ORDER = { refresh: "main", orderId: "order-1" };

for (const agentId of [undefined, "helper"]) {
  test(`an order for ${agentId ?? "main"} is carried out once, and reported under its id`, async ($, on) => {
    const world = new World($, on);
    world.replyOnce({ ...ORDER, refresh: agentId ?? "main" });
    await world.reportedStep(agentId);
    await world.advance(600_000);
    expect(world.completions).toHaveLength(1);
    expect(world.completions[0]).toMatchObject({ prompt: ".", maxTokens: 1 });
    expect(world.completions[0]).toHaveProperty("from", { agentId });
    const [step, refresh, ...more] = world.calls;
    expect(refresh).toMatchObject({ id: "order-1", kind: "refresh", usage: USAGE, after: step });
    expect(more).toEqual([]);
    expect(world.reports.at(-1)?.conversations[0]?.refreshedAt).toBeDefined();
  });
}

test("a refresh that fails is reported so, and is not sent again", async ($, on) => {
  const world = new World($, on);
  world.completionFails = true;
  world.replyOnce(ORDER);
  await world.reportedStep();
  await world.advance(600_000);
  expect(world.completions).toHaveLength(1);
  expect(world.reports.at(-1)?.conversations[0]?.refreshFailed).toBe(true);
});

test("reports say so while a refresh is under way", async ($, on) => {
  const world = new World($, on);
  world.completionMs = 5000;
  world.replyOnce({ ...ORDER, wakeInMs: 1000 });
  await world.reportedStep();
  await world.advance(1000);
  await world.advance(4000);
  expect(world.reports.map((report) => report.busyWithAnOrder)).toEqual([false, true, false]);
});

for (const meanwhile of ["step", "end"] as const) {
  test(`an order that is overtaken by the session's ${meanwhile} is handed back`, async ($, on) => {
    const world = new World($, on);
    world.replyMs = 500;
    world.replyOnce(ORDER);
    await world.reportedStep();
    world.replyMs = 0;
    const happening = world[meanwhile]();
    await world.advance(500);
    await world.advance(2000);
    await happening;
    expect(world.completions).toEqual([]);
    expect(world.reports.flatMap((report) => report.unheeded)).toEqual([world.reports[0]?.id]);
  });
}

test("no refresh follows the end of a session, although the service orders one", async ($, on) => {
  const world = new World($, on);
  await world.reportedStep();
  world.replyOnce(ORDER);
  await world.end();
  await world.advance(600_000);
  expect(world.reports[1]).toMatchObject({ ended: true, conversations: [{ last: { kind: "step" } }] });
  expect(world.completions).toEqual([]);
});
