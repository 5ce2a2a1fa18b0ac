"""Version numbers, and what Claude Code's tell."""

import re

STAMP_VARIES = ("2.1.69", "2.1.180")
"""The clients whose stamp may change within a conversation."""


def version_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]


def is_between(version: str | None, oldest: str, newest: str) -> bool:
    return version is not None and version_numbers(oldest) <= version_numbers(version) <= version_numbers(newest)
