"""What a family provides, and the pieces that its parser finds in a reply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from cachepin.engine.prompt.conversation import Chat
from cachepin.engine.tool_calls.form import Form, Schemas
from cachepin.engine.tool_calls.open_call import CallPart, OpenCall


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Thought:
    text: str


Arrange = Callable[[Chat], Chat]
Piece = Text | Thought | CallPart


class Parser(Protocol):
    thinking: bool
    """Whether the model is in its thinking right now."""
    call: OpenCall | None

    def feed(self, text: str) -> list[Piece]:
        """Takes more of the reply, and returns the pieces that have become certain."""

    def give_up_the_call(self) -> list[Piece]:
        """What has been written after its opening tag is text after all."""

    def finish(self) -> list[Piece]:
        """Returns what was still held back when the reply ended."""


class Syntax(Protocol):
    @property
    def forms(self) -> tuple[Form, ...]:
        """The template's own comes first."""

    @property
    def end_of_thinking(self) -> str: ...

    @property
    def answer_opening(self) -> str:
        """What has to come before an answer that a grammar shapes, or that the client has begun."""

    def call_opening(self, tool: str) -> str:
        """What leads the model into a call. Few families need the tool's name for that."""

    def parser(self, prompt_end: str, schemas: Schemas) -> Parser:
        """The end of the prompt may have opened the thinking."""


def unchanged(chat: Chat) -> Chat:
    return chat


@dataclass(frozen=True)
class Family:
    name: str
    syntax: Syntax
    arrange: Arrange = unchanged
    """Adapts a conversation to what this family's templates can render."""
