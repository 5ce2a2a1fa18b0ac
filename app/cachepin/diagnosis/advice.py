"""What to do about a rebuild."""

from typing import NamedTuple

from cachepin.diagnosis.causes import Cause, Detail
from cachepin.messages.versions import is_between


class Mended(NamedTuple):
    last_client_with_it: str
    what_later_ones_do: str


MENDED = {
    Cause.STAMP: Mended("2.1.180", "keep the stamp the same within a conversation"),
    Cause.SYSTEM: Mended("2.1.170", "keep git status and the date out of the system prompt"),
    Cause.TOOLS: Mended("2.1.170", "keep their tools the same when a session is resumed"),
    Cause.HISTORY: Mended("2.1.169", "keep earlier messages in place when a session is resumed"),
}
_CAUSES = {
    Cause.EXPIRED: (
        "Use the lifetime, or keep-warm, that your history favours (`cachepin advise`). "
        "Run /compact before a long break."
    ),
    Cause.STAMP: ('Use "Fix Claude Code cache", or switch on "Pin billing stamp".'),
    Cause.BETAS: (
        'Switch modes between tasks, not within one. If a token comes and goes, try "Stabilize beta header".'
    ),
    Cause.MODEL: (
        "Each model has its own cache. Choose the model at the start, or switch right after /clear or /compact."
    ),
    Cause.PARAMETERS: ("Set effort, thinking and fast mode at the start of a session, and leave them."),
    Cause.LIFETIME: (
        "Change the cache lifetime between sessions. On a subscription it also drops to five minutes by itself, "
        "once the plan's limits are used up."
    ),
    Cause.TOOLS: (
        "Let MCP servers connect before the first prompt, and add or remove them between sessions. "
        "With Claude, tool search keeps late tools out of the prefix."
    ),
    Cause.SYSTEM: (
        "Change the directory, output style and MCP servers between sessions. "
        "Run /compact before you leave a long session that you mean to resume."
    ),
    Cause.HISTORY: (
        "Something rewrote an earlier message, such as a hook that adds context, or a resume. "
        "Look at the changed text, and at hooks whose output varies."
    ),
    Cause.COMPACTION: ("Nothing to do: a shorter history has to be written once."),
    Cause.LOOKBACK: ("Ask for fewer parallel tool calls in one reply. The next turn reads the cache again."),
    Cause.COLD: ("Nothing to do: every prefix has to be written once."),
    Cause.UPSTREAM: ("The server dropped its entry early. On a gateway, ask for one account for each session."),
    Cause.UNKNOWN: (
        "To have the changed block named next time, run `cachepin run -- claude`, which sees the requests."
    ),
}
_DETAILS = {
    Detail.AT_WORK: (
        "The agent was working, so replying sooner cannot help. Use keep-warm or the one-hour lifetime "
        "(`cachepin advise`), or run long commands in the background."
    ),
    Detail.SUBAGENT_AT_WORK: (
        "The subagent was working, so replying sooner cannot help. Set its lifetime to an hour "
        "(subagentPromptCacheTtl) if `cachepin advise` shows that this pays."
    ),
    Detail.EVICTED_IMAGE: (
        "Claude Code evicts the oldest images once a conversation holds too many, and all after them is written again. "
        "Use fewer or smaller images, have a subagent look at them, or run /compact."
    ),
    Detail.FIRST_IMAGE: ("The first image in a conversation rebuilds its messages. Add it early if you can."),
    Detail.REMINDER: (
        "Claude Code adds this reminder itself, and no setting is known to stop it. A shorter context makes it cheaper."
    ),
    Detail.OUR_FIX: ("Nothing to do: a session that is running rebuilds once when a fix is switched on or off."),
    Detail.NEW_CLIENT: ("Finish or /compact a long session before you restart on a new Claude Code."),
    Detail.MCP_INSTRUCTIONS: ("Let MCP servers connect before the first prompt, and leave them connected."),
    Detail.NOTHING_CACHED: (
        "Have the gateway pass cache_control on to Claude. If DISABLE_PROMPT_CACHING is set, remove it."
    ),
    Detail.DROPPED_MARKERS: ("Have the gateway pass on the cache_control markers of messages too."),
    Detail.NOT_REPORTED: (
        "See whether the server can report cached tokens (vLLM: --enable-prompt-tokens-details), or check its bill."
    ),
    Detail.HOISTED_SYSTEM_MESSAGES: ('Switch on "Keep system messages in place".'),
    Detail.DROPPED_THINKING: ("Use a model or a chat template that keeps earlier thinking."),
    Detail.NEW_DATE: (
        "Upgrade Claude Code: 2.1.358 keeps the cache when it resumes on a new date. "
        "Until then, leave a long session open over midnight."
    ),
    Detail.LOGIN: ("Each account has its own cache. Switch accounts between sessions, or right after /compact."),
    Detail.REFUSED_FILE: (
        "The refused file stays in the session, and can do this on every turn. "
        "Rewind to before it was added, or run /compact. Make it smaller or convert it before you add it again."
    ),
    Detail.HOUR_LOST: (
        "The lifetime fell from one hour to five minutes in mid-session. A subscription does that by itself once its "
        "limits are used up; otherwise a setting or the login changed. "
        'To keep the hour, set promptCacheTtl to "1h", if `cachepin advise` shows that this pays.'
    ),
    Detail.HOUR_NOT_GRANTED: (
        "One hour was asked for, but five minutes were written, so no setting of the lifetime can help. "
        "Have the gateway pass on the ttl of each cache_control marker, and the anthropic-beta header."
    ),
    Detail.WOKEN: (
        "A subagent that had finished was woken, and Claude Code put its prompt together anew. "
        "Give a subagent its whole task at once, or start a new one for a short follow-up."
    ),
    Detail.WOKEN_LATE: (
        "A subagent that had finished was woken after its cache had expired. Start a new one for a short follow-up, "
        "or set subagentPromptCacheTtl to an hour if `cachepin advise` shows that this pays."
    ),
    Detail.WHILE_COMPACTING: (
        "This request asked for a compaction's summary, and Claude Code did not send it as it sends the turns. "
        "It happens once for each compaction, and costs less with a smaller context."
    ),
    Detail.COMPACTED_LATE: (
        "The compaction came after the cache had expired, so it paid for the whole context. "
        "Compact before a break, while the cache is warm."
    ),
    Detail.OTHER_SERVER: (
        "Give the server more cache or slots. Behind a router, keep each conversation on one worker."
    ),
}


def advice_for(cause: Cause, detail: Detail | None = None, client: str | None = None) -> str:
    if detail in _DETAILS:
        return _DETAILS[detail]
    advice = _CAUSES[cause]
    mended = MENDED.get(cause)
    if mended and is_between(client, "0", mended.last_client_with_it):
        upgrade = f"Upgrade Claude Code: those after {mended.last_client_with_it} {mended.what_later_ones_do}."
        return f"{advice} {upgrade}"
    return advice
