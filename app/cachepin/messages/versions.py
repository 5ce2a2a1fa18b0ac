"""Version numbers, and what Claude Code's tell."""

import re

STAMP_VARIES = ("2.1.69", "2.1.180")
"""The clients whose stamp may change within a conversation."""
DATE_IN_THE_SYSTEM_PROMPT = ("0", "2.1.170")
RESUMES_WITH_A_NEW_DATE = ("0", "2.1.357")
"""The clients that may put today's date in place of the first day's. 2.1.358 appends it."""


def version_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]


def is_between(version: str | None, oldest: str, newest: str) -> bool:
    return version is not None and version_numbers(oldest) <= version_numbers(version) <= version_numbers(newest)
