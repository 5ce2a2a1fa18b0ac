"""The streaming parser for families that mark thinking and calls with pairs of tags."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cachepin.engine.families.family import Call, Piece, Schemas, Text, Thought
from cachepin.engine.scanning import find_first, safe_length


class TagPair(NamedTuple):
    opening: str
    closing: str


_USUAL_CALL_TAGS = TagPair("<tool_call>", "</tool_call>")
_USUAL_THINKING_TAGS = TagPair("<think>", "</think>")


@dataclass(frozen=True)
class Syntax:
    read_call: Callable[[str, Schemas], Call | None]
    """Returns None unless the text between the tags is one whole call."""
    call: TagPair = _USUAL_CALL_TAGS
    thinking: TagPair = _USUAL_THINKING_TAGS

    def parser(self, prompt_end: str, schemas: Schemas) -> "TaggedParser":
        return TaggedParser(self, prompt_end, schemas)


class TaggedParser:
    """White space around a block is dropped. The template puts it back when the reply is sent to us again."""

    def __init__(self, syntax: Syntax, prompt_end: str, schemas: Schemas) -> None:
        self.thinking = prompt_end.rstrip().endswith(syntax.thinking.opening)
        self._syntax = syntax
        self._schemas = schemas
        self._held = ""
        """What has been fed, but not yet turned into pieces."""
        self._pieces: list[Piece] = []
        self._may_begin_thinking = not self.thinking
        """Only at the very start of the reply. Later, the tag is just text."""
        self._block_is_empty = True
        self._in_call = False
        self._searched = 0
        """Inside a call: no closing tag before this position ends it."""

    def feed(self, text: str) -> list[Piece]:
        self._held += text
        found_tag = True
        while found_tag:
            found_tag = self._read_call() if self._in_call else self._read_prose()
        return self._take_pieces()

    def finish(self) -> list[Piece]:
        if self._in_call:
            self._finish_open_call()
        else:
            self._add_prose(self._held.rstrip())
        return self._take_pieces()

    def _finish_open_call(self) -> None:
        """A call that lacks only its closing tag still counts. Anything less is shown as text."""
        call = self._syntax.read_call(self._held, self._schemas)
        if call:
            self._pieces.append(call)
        else:
            self._add_prose(self._syntax.call.opening + self._held)

    def _take_pieces(self) -> list[Piece]:
        pieces = self._pieces
        self._pieces = []
        return pieces

    def _add_prose(self, text: str) -> None:
        if self._block_is_empty:
            text = text.lstrip("\n" if self.thinking else "\n ")
        if not text:
            return
        self._block_is_empty = False
        self._may_begin_thinking = False
        self._pieces.append(Thought(text) if self.thinking else Text(text))

    def _read_prose(self) -> bool:
        """Reads text or thinking up to the next tag. Returns whether there was one."""
        if self._may_begin_thinking:
            opening = self._syntax.thinking.opening
            start = self._held.lstrip()
            if start.startswith(opening):
                self._held = start.removeprefix(opening)
                self.thinking = True
                self._may_begin_thinking = False
            elif opening.startswith(start):
                return False  # it is too early to tell

        tags = self._tags_that_end_prose()
        found = find_first(self._held, tags)
        if found is None:
            ready = self._held[: safe_length(self._held, tags)].rstrip()
            self._add_prose(ready)
            self._held = self._held.removeprefix(ready)
            return False

        self._add_prose(self._held[: found.start].rstrip())
        self._held = self._held[found.end :]
        self.thinking = False
        self._may_begin_thinking = False
        self._block_is_empty = True
        self._in_call = found.tag == self._syntax.call.opening
        self._searched = 0
        return True

    def _tags_that_end_prose(self) -> list[str]:
        tags = []
        if self.thinking:
            tags.append(self._syntax.thinking.closing)
        if self._schemas:  # also while thinking, which models do not always close before a call
            tags.append(self._syntax.call.opening)
        return tags

    def _read_call(self) -> bool:
        """Reads a call up to the next closing tag. Returns whether there was one."""
        closing = self._syntax.call.closing
        end = self._held.find(closing, self._searched)
        if end < 0:
            self._searched = max(self._searched, len(self._held) - len(closing))
            return False

        call = self._syntax.read_call(self._held[:end], self._schemas)
        if call:
            self._pieces.append(call)
            self._held = self._held[end + len(closing) :]
            self._in_call = False
        else:
            self._searched = end + 1  # this tag is inside an argument
        return True
