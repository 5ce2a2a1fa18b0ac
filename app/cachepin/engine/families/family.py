"""What a family provides, and the pieces that its parser finds in a reply."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from cachepin.engine.conversation import Chat
from cachepin.engine.request import Json

Schemas = Mapping[str, Json]
"""The input schema of each tool, by the tool's name."""


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json


Piece = Text | Thought | Call


class Parser(Protocol):
    thinking: bool
    """Whether the model is in its thinking right now."""

    def feed(self, text: str) -> list[Piece]:
        """Takes more of the reply, and returns the pieces that have become certain."""

    def finish(self) -> list[Piece]:
        """Returns what was still held back when the reply ended."""


def _unchanged(chat: Chat) -> Chat:
    return chat


@dataclass(frozen=True)
class Family:
    marker: str
    """Text by which this family's templates are recognised."""
    parser: Callable[[str, Schemas], Parser]
    """Makes a parser from the end of the prompt, which may have opened the thinking, and the tools' schemas."""
    end_of_thinking: str = "\n</think>\n\n"
    call_opening: str = "<tool_call>"
    answer_opening: str = ""
    """What has to come before an answer that a grammar shapes, or that the client has begun."""
    arrange: Callable[[Chat], Chat] = _unchanged
    """Adapts a conversation to what this family's templates can render."""
