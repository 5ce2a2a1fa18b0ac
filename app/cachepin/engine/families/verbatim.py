"""The parser for a reply that has no markup, because a schema shapes it or because the client has begun it."""

from cachepin.engine.families.family import Piece, Text
from cachepin.engine.tool_calls.open_call import OpenCall


class TextParser:
    thinking = False
    call: OpenCall | None = None

    def feed(self, text: str) -> list[Piece]:
        return [Text(text)] if text else []

    def give_up_the_call(self) -> list[Piece]:
        return []

    def finish(self) -> list[Piece]:
        return []
