// The test kit cannot send a request as the client does, so these call the hook's function.

import type { EngineInterface, HttpResponse } from "claude-code";
import { expect, test } from "claude-code/testing";

import { watchRequest } from "../hooks/requests.ts";
import type { Call } from "../hooks/protocol.ts";
import { state } from "../hooks/session.ts";
import { response } from "./world.ts";

const TIMERS_ONLY = { clock: { after: () => ({ cancel: (): void => undefined }) } } as unknown as EngineInterface;

/** Gives the status, which is 529 wherever the request has left. */
async function sendOneToken(content: string): Promise<number | undefined> {
  const body = JSON.stringify({ model: "opus", max_tokens: 1, messages: [{ role: "user", content }] });
  const event = { url: "https://api.anthropic.com/v1/messages", init: { body } };
  const overloaded = (): Promise<{ value: HttpResponse }> => Promise.resolve({ value: response(529, {}) });
  return (await watchRequest(TIMERS_ONLY, event, overloaded)).value?.status;
}

test("the client's second try of a refresh never leaves, and other requests do", async () => {
  const order = { id: "order-1", action: "refresh", agent: "main", wasAskedFor: false } as const;
  state.underWay = { order, after: {} as Call };
  expect([await sendOneToken("."), await sendOneToken("."), await sendOneToken("Hi")]).toEqual([529, 400, 529]);
  expect(state.underWay.send?.status).toBe(529);
  expect(state.journal.calls.map((call) => call.kind)).toEqual(["side"]);
});

test("with no order under way, a request that looks like a refresh leaves each time", async () => {
  state.underWay = undefined;
  expect([await sendOneToken("."), await sendOneToken(".")]).toEqual([529, 529]);
});
