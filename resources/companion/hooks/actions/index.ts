// Hands an order to its action. A new one needs a file here, its name in `ACTIONS`, and a case below.

import type { EngineInterface } from "claude-code";

import { ACTIONS } from "../protocol.ts";
import type { Call, CompanionReply, Order } from "../protocol.ts";
import { refresh } from "./refresh.ts";

export function readOrder(reply: CompanionReply): Order | undefined {
  for (const action of ACTIONS) {
    const agent = reply[action];
    if (typeof agent === "string" && reply.orderId !== null) {
      return { id: reply.orderId, action, agent };
    }
  }
  return undefined;
}

/** `after` is the agent's last step. This is no table, because the client follows `$` only into a call by name. */
export function carryOut($: EngineInterface, order: Order, after: Call): Promise<void> {
  switch (order.action) {
    // eslint-disable-next-line @typescript-eslint/no-unnecessary-condition -- it is the only action
    case "refresh":
      return refresh($, order.id, after);
  }
}
