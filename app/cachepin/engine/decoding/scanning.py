"""Looks for tags or stop sequences in text that arrives piece by piece."""

from collections.abc import Iterable
from typing import NamedTuple


class Found(NamedTuple):
    start: int
    tag: str

    @property
    def end(self) -> int:
        return self.start + len(self.tag)


def find_first(text: str, tags: Iterable[str]) -> Found | None:
    found = [Found(text.find(tag), tag) for tag in tags if tag in text]
    return min(found, default=None)


def safe_length(text: str, tags: Iterable[str]) -> int:
    """How much of `text` can be passed on. The rest may turn out to be the beginning of a tag."""
    length = len(text)
    for tag in tags:
        for size in range(1, len(tag)):
            if text.endswith(tag[:size]):
                length = min(length, len(text) - size)
    return length
