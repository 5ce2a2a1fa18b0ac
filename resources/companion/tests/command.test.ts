import { expect, test } from "claude-code/testing";

import { World } from "./world.ts";

const TYPED = { origin: { kind: "composer" }, presentation: { isFullscreen: false, columns: 80 } } as const;

test("/cachepin gives the service's answer to the user alone, and says when there is none", async ($, on) => {
  const world = new World($, on);
  world.reply = (report): object => ({ answer: `You said ${report.command?.arguments ?? "nothing"}` });
  const answer = await $.command.run({ ...TYPED, command: "cachepin", args: "away 1h" });
  expect(answer).toMatchObject({ text: "You said away 1h", isTextDisplayOnly: true });
  await world.settle();
  world.replyStatus = 500;
  expect((await $.command.run({ ...TYPED, command: "cachepin", args: "" })).text).toContain("did not answer");
});

test("/fast on goes ahead where the service does not answer", async ($, on) => {
  const world = new World($, on);
  on("command.run", () => ({ text: "Fast mode is on." }));
  await world.start();
  world.replyStatus = 500;
  expect((await $.command.run({ ...TYPED, command: "fast", args: "on" })).text).toBe("Fast mode is on.");
  expect(world.reports.at(-1)?.switch).toEqual({ fast: true });
});

test("a session that may be compacted from outside reports every five seconds", async ($, on) => {
  const world = new World($, on);
  world.replyOnce({ listens: true });
  await world.start();
  await world.advance(5000);
  await world.advance(5000);
  expect(world.reports).toHaveLength(2);
});
