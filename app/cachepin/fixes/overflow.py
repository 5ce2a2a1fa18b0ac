"""Claude Code compacts only when it is told of an overflow in Anthropic's words."""

import re

from cachepin.fixes.fix import Fix

_TOO_LONG = "prompt is too long"
_NUMBER = r"(?<!\d)(\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?!\d)"
# Of each list, the first pattern that matches counts.
_WINDOW = (
    rf"maximum allowed (?:input )?length (?:of |\(){_NUMBER} tokens",
    rf"context (?:length|size|window|limit) (?:is only |is |of only |of |\(){_NUMBER}",
    rf"maximum (?:model|prompt) length (?:of|is) {_NUMBER}",
    rf"model with {_NUMBER} maximum context length",
    rf"n_ctx\\?\"?: ?{_NUMBER}",
)
_PROMPT = (
    rf"{_NUMBER} (?:tokens from the input|in the messages|input tokens)",
    rf"(?:input length|input|request|prompt|requested tokens) \((?:length )?{_NUMBER}",
    rf"(?:resulted in|prompt too long:|prompt has|contains|keep the first) {_NUMBER} tokens",
    rf"(?:n_prompt_tokens|n_keep)\\?\"?: ?{_NUMBER}",
)
_REPLY = (
    rf"{_NUMBER} (?:tokens for the completion|in the completion|output tokens|in the output)",
    rf"is too large: {_NUMBER}",
)
# Enough without figures. Each names the context or the prompt, which a rate limit does not.
_FULL_WINDOW = (
    r"(?:prompt|input)(?: is)? too long",
    r"(?:exceed(?:s|ed|ing)?|(?:greater|longer|larger) than) (?:[\w']+ ){0,3}context (?:length|size|window|limit)",
    r"context[ _](?:length|size|window)[ _](?:has been )?exceed",
    r"exceed_context_size",
    r"prompt exceeds max(?:imum)? length",
)
_NOT_FOR_COMPACTING = (
    rf"{_TOO_LONG}|exceed context limit: \d",  # already in Anthropic's words
    r"rate.?limit|per minute",
)
_NAMES_THE_REPLYS_LIMIT = r"max_(?:new_|completion_|output_)?tokens"


def reword(error: str) -> str | None:
    if _says(_NOT_FOR_COMPACTING, error):
        return None
    window = _find(_WINDOW, error)
    prompt = _find(_PROMPT, error)
    reply = _find(_REPLY, error) or 0
    if window is None or prompt is None:
        may_be_the_reply = reply or re.search(_NAMES_THE_REPLYS_LIMIT, error)
        return _TOO_LONG if _says(_FULL_WINDOW, error) and not may_be_the_reply else None
    if prompt + reply < window:
        return None
    if prompt < min(reply, window):  # compacting would not help, but the client then asks for a shorter reply
        return f"input length and `max_tokens` exceed context limit: {prompt} + {reply} > {window}"
    room = window - reply if reply < window else window
    return f"{_TOO_LONG}: {prompt} tokens > {min(room, prompt - 1)} maximum"


def _says(patterns: tuple[str, ...], error: str) -> bool:
    return any(re.search(pattern, error, re.IGNORECASE) for pattern in patterns)


def _find(patterns: tuple[str, ...], error: str) -> int | None:
    for pattern in patterns:
        found = re.search(pattern, error, re.IGNORECASE)
        if found:
            return int(found[1].replace(",", ""))
    return None


FIX = Fix(
    name="overflow",
    title="Reword overflow errors",
    help="Puts another server's error for a full window in the words that make Claude Code compact.",
    default=True,
    reword_error=reword,
    built_into_the_local_model=True,
)
