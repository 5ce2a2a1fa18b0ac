"""Parsers for a reply that has no markup, because a grammar shapes it or because the client has begun it."""

from cachepin.engine.families.calls import json_call
from cachepin.engine.families.family import Piece, Text


class TextParser:
    thinking = False

    def feed(self, text: str) -> list[Piece]:
        return [Text(text)] if text else []

    def finish(self) -> list[Piece]:
        return []


class ForcedCallParser:
    """The whole reply is one call, as JSON."""

    thinking = False

    def __init__(self) -> None:
        self._held = ""

    def feed(self, text: str) -> list[Piece]:
        self._held += text
        return []

    def finish(self) -> list[Piece]:
        if not self._held:
            return []
        # A call that was cut short is shown as text.
        return [json_call(self._held) or Text(self._held)]
