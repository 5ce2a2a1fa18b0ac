"""Figures as people read them. An unknown one is never shown as zero."""

import math
import re

NOT_REPORTED = "not reported"
_HALF_A_CENT = 0.005
# Controls, line breaks, marks that reorder the text around them, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def tokens(count: int | None) -> str:
    return NOT_REPORTED if count is None else f"{count:,}"


def short_tokens(count: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "K")):
        if abs(count) >= size * 0.9995:  # which three digits would round up to 1,000
            return f"{count / size:.3g}{suffix}"
    return f"{count:.0f}"


def percent(ratio: float | None) -> str:
    # Rounded down, so that only a perfect cache shows 100%.
    return NOT_REPORTED if ratio is None else f"{math.floor(ratio * 1000 + 1e-9) / 10:.1f}%"


def share(ratio: float) -> str:
    return "<1%" if 0 < ratio < 0.005 else f"{ratio:.0%}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unpriced"
    if 0 < amount < _HALF_A_CENT:
        return "<$0.01"
    sign = "-" if amount <= -_HALF_A_CENT else ""
    return f"{sign}${abs(amount):,.2f}"


def loss(usd: float | None, seconds: float | None) -> str:
    """In dollars, in seconds on a local server, or both."""
    if seconds is None:
        return dollars(usd)
    time = f"{seconds:.1f} s" if seconds < 90 else duration(seconds)
    return f"{dollars(usd)} + {time}" if usd else time


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    for size, noun, from_count in ((86400, "day", 2), (3600, "hour", 2), (60, "minute", 1.5)):
        if seconds >= size * from_count:
            return counted(round(seconds / size), noun)
    return counted(round(seconds), "second")


def printable(text: str) -> str:
    """Text from users or models, without the control characters that a terminal would obey."""
    return _UNPRINTABLE.sub("\ufffd", text)
