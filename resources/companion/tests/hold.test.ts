import { expect, test } from "claude-code/testing";

import { World } from "./world.ts";

test("a prompt is held with the service's reason, and the next question says when", async ($, on) => {
  const world = new World($, on);
  world.reply = (report): object => ({ mayHold: true, hold: report.hold?.heldAt === undefined ? "Cold" : null });
  await world.start();
  expect((await world.submit()).drop).toBe("Cold");
  expect((await world.submit()).text).toBe("Go on.");
});

test("unless the service may hold, a prompt asks nothing", async ($, on) => {
  const world = new World($, on);
  world.reply = (): object => ({ hold: "Cold" });
  await world.start();
  expect((await world.submit()).text).toBe("Go on.");
  expect(world.reports).toHaveLength(1);
});

test("a prompt within a turn is never held", async ($, on) => {
  const world = new World($, on);
  world.reply = (): object => ({ mayHold: true, hold: "Cold" });
  await world.start();
  expect((await world.submit({ turnId: "turn" })).text).toBe("Go on.");
});

test("a prompt waits three seconds at most", async ($, on) => {
  const world = new World($, on);
  world.reply = (): object => ({ mayHold: true, hold: "Cold" });
  await world.start();
  world.replyMs = 3001;
  const submitted = world.submit();
  await world.advance(3001);
  expect(world.reports.at(-1)?.hold).toBeDefined();
  expect((await submitted).text).toBe("Go on.");
});

const QUESTION = {
  text: "It has expired.",
  ways: [
    { label: "Go on", effect: "goOn" },
    { label: "Start afresh", effect: "clear" },
  ],
};
const ANSWERS = [
  { answer: "Go on", drop: undefined, commands: [] },
  { answer: "Start afresh", drop: "Held", commands: ["clear"] },
  { answer: "Words of my own", drop: "Held", commands: [] },
];

for (const { answer, drop, commands } of ANSWERS) {
  test(`a held prompt after the answer "${answer}"`, async ($, on) => {
    const world = new World($, on);
    const run: string[] = [];
    on("command.run", (_, { command }) => {
      run.push(command);
      return {};
    });
    on("tool.call", { tool: "AskUserQuestion" }, (_, { questions }) => ({
      result: { questions, answers: { [questions[0]?.question ?? ""]: answer } },
    }));
    world.reply = (): object => ({ mayHold: true, hold: "Held", question: QUESTION });
    await world.start();
    expect((await world.submit()).drop).toBe(drop);
    await world.advance(1);
    expect(run).toEqual(commands);
  });
}
