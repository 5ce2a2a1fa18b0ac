import { expect, test } from "claude-code/testing";

import { SESSION, USAGE, World } from "./world.ts";

test("a session reports as it starts", async ($, on) => {
  const world = new World($, on);
  await world.start();
  expect(world.reports).toHaveLength(1);
  expect(world.reports[0]).toMatchObject({ session: SESSION, project: "/project", interactive: true, ended: false });
});

test("quick steps are reported together, and only once", async ($, on) => {
  const world = new World($, on);
  await world.step();
  await world.step("helper");
  await world.advance(999);
  expect(world.reports).toHaveLength(0);
  await world.advance(1);
  await world.reportedStep();
  expect(world.reports.map((report) => report.calls.map((call) => call.agent))).toEqual([["main", "helper"], ["main"]]);
  expect(world.calls[0]).toMatchObject({ kind: "step", model: "opus", usage: USAGE, stopReason: "end_turn" });
});

test("each report and each call has an id of its own, and a call keeps it", async ($, on) => {
  const world = new World($, on);
  await world.reportedStep();
  await world.reportedStep();
  expect(new Set([...world.reports, ...world.calls].map(({ id }) => id)).size).toBe(4);
  expect(world.reports.map((report) => report.conversations[0]?.last?.id)).toEqual(world.calls.map(({ id }) => id));
});

test("the service sets the warning and the next report's time, and each text is said once", async ($, on) => {
  const world = new World($, on);
  world.reply = (): object => ({ warning: "Cold", say: ["Hello"], wakeInMs: 60_000 });
  await world.start();
  await world.advance(59_999);
  expect(world.reports).toHaveLength(1);
  await world.advance(1);
  expect([world.reports.length, world.warning, world.logged]).toEqual([2, "Cold", ["Hello"]]);
});

test("the end is reported with the last calls, and then nothing is", async ($, on) => {
  const world = new World($, on);
  world.reply = (): object => ({ warning: "Cold", wakeInMs: 5000 });
  await world.start();
  await world.step();
  await world.end();
  await world.advance(60_000);
  expect(world.reports.map((report) => [report.ended, report.calls.length])).toEqual([
    [false, 0],
    [true, 1],
  ]);
  expect(world.warning).toBeUndefined();
});
