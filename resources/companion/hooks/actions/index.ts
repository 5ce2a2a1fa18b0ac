// Hands an order to its action. A new one needs a file here, its name in `ACTIONS`, and a case below.

import type { EngineInterface } from "claude-code";

import { ACTIONS } from "../protocol.ts";
import type { Call, CompanionReply, Order } from "../protocol.ts";
import { compact } from "./compact.ts";
import { refresh } from "./refresh.ts";

export function readOrder(reply: CompanionReply): Order | undefined {
  for (const action of ACTIONS) {
    const agent = reply[action];
    if (typeof agent === "string" && reply.orderId !== null) {
      return { id: reply.orderId, action, agent, wasAskedFor: reply.wasAskedFor };
    }
  }
  return undefined;
}

/**
 * Gives false for an order that is handed back. `after` is the agent's last step.
 * This is no table, because the client follows `$` only into a call by name.
 */
export async function carryOut($: EngineInterface, order: Order, after: Call): Promise<boolean> {
  switch (order.action) {
    case "refresh":
      await refresh($, order.id, after);
      return true;
    case "compact":
      return compact($, order.id, after);
  }
}
