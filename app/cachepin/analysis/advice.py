"""What each cause is called, and what to do about it."""

from cachepin.analysis.difference import Cause

TITLES: dict[Cause, str] = {
    "expired": "Cache expired",
    "stamp": "Billing stamp",
    "betas": "Beta header",
    "model": "Model switch",
    "parameters": "Setting changed",
    "tools": "Tools changed",
    "system": "System prompt changed",
    "history": "History edited",
    "compaction": "Compaction",
    "lookback": "Too many blocks",
    "cold": "Cold start",
    "upstream": "Server missed",
    "unknown": "Unknown cause",
}
ADVICE: dict[Cause, str] = {
    "expired": "Reply before the countdown ends, or /compact before a break. `cachepin advise` shows whether a longer "
    "cache lifetime would pay.",
    "stamp": 'Use "Fix Claude Code cache", or switch on "Pin billing stamp".',
    "betas": 'Switch modes between tasks, not within one. If a token comes and goes, try "Stabilize beta header".',
    "model": "Each model has its own cache. Choose the model at the start, or switch right after /clear or /compact.",
    "parameters": "Set effort, thinking and fast mode at the start of a session, and leave them.",
    "tools": "Let MCP servers connect before the first prompt. With Claude, tool search keeps late tools out of the "
    "prefix.",
    "system": "The system prompt names the directory, and on older clients the date and git status. Keep one session "
    "going, and upgrade Claude Code.",
    "history": "Something rewrote an earlier message, such as a resume on an older client, or a hook. Upgrade Claude "
    "Code, and look at the changed text.",
    "compaction": "Nothing to do: a shorter history has to be written once.",
    "lookback": "Ask for fewer steps in one reply. This is rare, and mends itself on the next turn.",
    "cold": "Nothing to do: every prefix has to be written once.",
    "upstream": 'On a local server, keep "Keep system messages in place" on, and give it more cache or slots. On a '
    "gateway, ask for one account per session.",
    "unknown": "Upgrade Claude Code. Current versions record their requests, so the changed block can be named.",
}
