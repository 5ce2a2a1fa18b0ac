"""What a model's name tells about it."""

import re
from functools import cache

_CLAUDE = re.compile(
    r"claude|anthropic|^arn:aws|^(default|best|opus|opusplan|sonnet|haiku|fable|mythos)(\[1m\])?$", re.I
)
_FAMILY = re.compile(r"(opus|sonnet|haiku|fable|mythos)-(\d)(?:[-.](\d)(?!\d))?")
_LARGER_MINIMUMS = {("opus", 4, 5): 4096, ("opus", 4, 6): 4096, ("opus", 4, 7): 2048, ("haiku", 4, 5): 4096}
SMALLEST_CACHE_MINIMUM = 512


def is_claude(model: str) -> bool:
    return _CLAUDE.search(model) is not None


def family_and_version(model: str) -> tuple[str, int, int] | None:
    match = _FAMILY.search(model) if is_claude(model) else None
    return (match[1], int(match[2]), int(match[3] or 0)) if match else None


@cache
def cache_minimum(model: str) -> int:
    """The shortest prefix, in tokens, that the model caches."""
    known = family_and_version(model)
    if known is None:
        return 2048 if "haiku" in model else 1024 if is_claude(model) else SMALLEST_CACHE_MINIMUM
    if known[1] >= 5 and known != ("sonnet", 5, 0):
        return SMALLEST_CACHE_MINIMUM
    return _LARGER_MINIMUMS.get(known, 1024)


def drops_earlier_thinking(model: str) -> bool:
    """Older Claude models do after a plain user turn, and so do the chat templates of other models."""
    known = family_and_version(model)
    return known is None or known[1:] < {"opus": (4, 5), "sonnet": (4, 6)}.get(known[0], (4, 6))
