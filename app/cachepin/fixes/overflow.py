"""Claude Code compacts only when it is told of an overflow in Anthropic's words."""

import re

from cachepin.fixes.fix import Fix

_NUMBER = r"(\d{1,9})"
# SGLang's, vLLM's and llama-server's words. Of each list, the first pattern that matches counts.
_WINDOW = (
    rf"maximum allowed length \({_NUMBER} tokens\)",
    rf"maximum context length is {_NUMBER} tokens",
    rf"(?:context length|context size) \({_NUMBER} tokens\)",
    rf"maximum model length of {_NUMBER}",
)
_PROMPT = (
    rf"{_NUMBER} (?:tokens from the input|in the messages|input tokens)",
    rf"(?:Input length|The input|request) \({_NUMBER} tokens\)",
    rf"resulted in {_NUMBER} tokens",
    rf"prompt \(length {_NUMBER}\)",
)
_REPLY = (
    rf"{_NUMBER} (?:tokens for the completion|in the completion|output tokens)",
    rf"is too large: {_NUMBER}",
)


def reword(error: str) -> str | None:
    window = _find(_WINDOW, error)
    prompt = _find(_PROMPT, error)
    if window is None or prompt is None:
        return None
    reply = _find(_REPLY, error) or 0
    if prompt + reply < window:
        return None
    if prompt < min(reply, window):  # compacting would not help, but the client then asks for a shorter reply
        return f"input length and `max_tokens` exceed context limit: {prompt} + {reply} > {window}"
    room = window - reply if reply < window else window
    return f"prompt is too long: {prompt} tokens > {min(room, prompt - 1)} maximum"


def _find(patterns: tuple[str, ...], error: str) -> int | None:
    for pattern in patterns:
        found = re.search(pattern, error)
        if found:
            return int(found[1])
    return None


FIX = Fix(
    name="overflow",
    title="Reword overflow errors",
    help="Puts another server's error for a full window in the words that make Claude Code compact.",
    default=True,
    reword_error=reword,
    built_into_the_local_model=True,
)
