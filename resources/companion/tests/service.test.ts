import { expect, test } from "claude-code/testing";

import { expectedProof } from "../hooks/proof.ts";
import { PORT, TOKEN, World } from "./world.ts";

test("the proof is HMAC-SHA256 of the challenge and the port", async () => {
  expect(await expectedProof("secret", "ab", 4000)).toBe(
    "90a3779fcddebcac812aa8e7d73e4900954b8be81934acd34796b8116d1243cb",
  );
  expect(await expectedProof("long".repeat(20), "ab", 0)).toBe(
    "6fddffe8a406deb204cc4ccbee8b5e38f6c93881a4545cfc04a5e7fb66dfa27e",
  );
});

test("the service gets the token only after it has met a new challenge", async ($, on) => {
  const world = new World($, on);
  await world.start();
  await world.reportedStep();
  const bearer = `Bearer ${TOKEN}`;
  expect(world.requests.map((request) => request.authorization)).toEqual([undefined, bearer, undefined, bearer]);
  expect(world.requests[0]?.url).not.toBe(world.requests[2]?.url);
});

const WRONG_PROOFS = {
  token: (challenge: string): Promise<string> => expectedProof("guess", challenge, PORT),
  port: (challenge: string): Promise<string> => expectedProof(TOKEN, challenge, PORT + 1),
  challenge: (): Promise<string> => expectedProof(TOKEN, "ab", PORT),
};
for (const [part, prove] of Object.entries(WRONG_PROOFS)) {
  test(`a proof for another ${part} gets neither token nor body`, async ($, on) => {
    const world = new World($, on);
    world.prove = prove;
    await world.reportedStep();
    expect(world.requests.length).toBeGreaterThan(0);
    expect(world.requests.filter((request) => request.authorization ?? request.body)).toEqual([]);
  });
}

test("after a refusal it stands aside: no warning, no request, and no prompt held", async ($, on) => {
  const world = new World($, on);
  world.reply = (): object => ({ warning: "Cold", mayHold: true, hold: "Wait" });
  await world.start();
  expect(world.warning).toBe("Cold");
  world.replyStatus = 409;
  await world.reportedStep();
  const asked = world.requests.length;
  world.replyStatus = 200;
  await world.reportedStep();
  expect((await world.submit()).text).toBe("Go on.");
  expect([world.warning, world.requests.length]).toEqual([undefined, asked]);
});
