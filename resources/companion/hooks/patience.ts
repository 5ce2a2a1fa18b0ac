// How long the user's work waits for us.

import type { EngineInterface } from "claude-code";

/** The longest that a request or a prompt ever waits for the service, its start included. */
export const PATIENCE_MS = 3000;

/** Undefined where the work has failed, or is not done in time. It then goes on unwaited. */
export function inTime<T>($: EngineInterface, limitMs: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve) => {
    const limit = $.clock.after(limitMs, () => {
      resolve(undefined);
    });
    void work
      .catch(() => undefined)
      .then((result) => {
        limit.cancel();
        resolve(result);
      });
  });
}
