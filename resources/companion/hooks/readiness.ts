// What only the session itself knows of whether it may be compacted.

import type { EngineInterface } from "claude-code";

import type { Readiness } from "./protocol.ts";
import { state } from "./session.ts";

const ON = /^\s*(1|true|yes|on)\s*$/i;

interface HookGroup {
  matcher?: string;
  hooks?: { async?: boolean }[];
}

/** Undefined where it may not, or where the client does not tell. */
export async function readReadiness($: EngineInterface, isIdle: boolean): Promise<Readiness | undefined> {
  if (!state.interactive || !isIdle) {
    return undefined;
  }
  try {
    const [draft, info, disabled, switchedOffBy] = await Promise.all([
      $.prompt.read(),
      $.session.info(),
      $.env.get("DISABLE_COMPACT"),
      whatSwitchesItOff($),
    ]);
    if (ON.test(disabled ?? "") || !(await $.fs.exists(info.transcriptPath))) {
      return undefined;
    }
    return {
      isTyping: draft.text !== "",
      backgroundTasks: state.backgroundTasks,
      clientIsSummarizing: state.summariesUnderWay > 0,
      switchedOffBy,
      noticeShownMs: state.proposal?.isAutomatic === true ? Date.now() - (state.proposalShownAt ?? Date.now()) : 0,
      wasAccepted: state.wasAccepted,
    };
  } catch {
    return undefined;
  }
}

/** The client's own compaction. Ours would run in spite of these, since it counts as the user's. */
async function whatSwitchesItOff($: EngineInterface): Promise<string | undefined> {
  const [disabled, settings, rows] = await Promise.all([
    $.env.get("DISABLE_AUTO_COMPACT"),
    $.settings.read(),
    $.config.list(),
  ]);
  if (ON.test(disabled ?? "")) {
    return "DISABLE_AUTO_COMPACT is set";
  }
  const setting = ["autoCompactEnabled", "idleCompaction"].find((name) => settings[name] === false);
  if (setting !== undefined) {
    return `${setting} is false`;
  }
  const row = rows.find(({ key, value }) => ["autoCompact", "idleCompaction"].includes(key) && value === false);
  if (row !== undefined) {
    return `${row.label} is off in /config`;
  }
  const groups = (settings.hooks as { PreCompact?: HookGroup[] } | undefined)?.PreCompact ?? [];
  return groups.some(mayBlock) ? "a PreCompact hook may block automatic compaction" : undefined;
}

function mayBlock({ matcher = "", hooks = [] }: HookGroup): boolean {
  return matcher.trim() !== "manual" && hooks.some((hook) => hook.async !== true);
}
