import { expect, test } from "claude-code/testing";

import { World } from "./world.ts";

const NOTICE = { text: "It is coming.", isAutomatic: true };
const CASES = [
  { name: "an announced order runs the command, and is declined if that fails", proposal: NOTICE, draft: "", runs: 1 },
  { name: "an order is handed back while the user types", proposal: NOTICE, draft: "Wait", runs: 0 },
  { name: "an offer that nobody accepted is not run", proposal: { ...NOTICE, isAutomatic: false }, draft: "", runs: 0 },
  { name: "one that the user asked for needs no proposal", proposal: null, draft: "Next", runs: 1 },
];

for (const { name, proposal, draft, runs } of CASES) {
  test(name, async ($, on) => {
    const world = new World($, on);
    const commands: string[] = [];
    on("session.state", (_, { status }) => ({ status }));
    on("prompt.read", () => ({ value: { text: draft, cursor: 0 } }));
    on("command.run", (_, { command }) => {
      commands.push(command);
      return {};
    });
    await $.session.state({ status: "idle" });
    world.replyOnce({ compact: "main", orderId: "order-1", proposal, wasAskedFor: proposal === null });
    await world.reportedStep();
    await world.advance(1000);
    expect(commands).toEqual(Array<string>(runs).fill("compact"));
    expect(world.reports.at(-1)?.unheeded).toEqual([world.reports[0]?.id]);
    expect(world.reports.at(-1)?.conversations[0]?.settledTokens).toBe(runs ? 9000 : undefined);
  });
}
