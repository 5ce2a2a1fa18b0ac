"""What to do about each cause."""

from cachepin.analysis.causes import Cause

ADVICE: dict[Cause, str] = {
    Cause.EXPIRED: (
        "Reply before the countdown ends, or /compact before a break. "
        "`cachepin advise` shows whether a longer cache lifetime would pay."
    ),
    Cause.STAMP: 'Use "Fix Claude Code cache", or switch on "Pin billing stamp".',
    Cause.BETAS: 'Switch modes between tasks, not within one. If a token comes and goes, try "Stabilize beta header".',
    Cause.MODEL: (
        "Each model has its own cache. Choose the model at the start, or switch right after /clear or /compact."
    ),
    Cause.PARAMETERS: "Set effort, thinking and fast mode at the start of a session, and leave them.",
    Cause.TOOLS: (
        "Let MCP servers connect before the first prompt. With Claude, tool search keeps late tools out of the prefix."
    ),
    Cause.SYSTEM: (
        "The system prompt names the directory, and on older clients the date and git status. "
        "Keep one session going, and upgrade Claude Code."
    ),
    Cause.HISTORY: (
        "Something rewrote an earlier message, such as a resume on an older client, or a hook. "
        "Upgrade Claude Code, and look at the changed text."
    ),
    Cause.COMPACTION: "Nothing to do: a shorter history has to be written once.",
    Cause.LOOKBACK: "Ask for fewer steps in one reply. This is rare, and mends itself on the next turn.",
    Cause.COLD: "Nothing to do: every prefix has to be written once.",
    Cause.UPSTREAM: (
        'On a local server, keep "Keep system messages in place" on, and give it more cache or slots. '
        "On a gateway, ask for one account per session."
    ),
    Cause.UNKNOWN: "Upgrade Claude Code. Current versions record their requests, so the changed block can be named.",
}
