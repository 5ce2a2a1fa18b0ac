"""The streaming parser for families that mark thinking and calls with pairs of tags."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cachepin.engine.families.family import Call, Piece, Schemas, Words


def safe_length(text: str, tags: Iterable[str]) -> int:
    """How much of `text` cannot be the beginning of a tag."""
    starts = (len(text) - size for tag in tags for size in range(1, len(tag)) if text.endswith(tag[:size]))
    return min(starts, default=len(text))


@dataclass(frozen=True)
class Tags:
    read_call: Callable[[str, Schemas], Call | None]
    """None unless the text between the tags is one whole call."""
    call: tuple[str, str] = ("<tool_call>", "</tool_call>")
    thinking: tuple[str, str] = ("<think>", "</think>")

    def __call__(self, prompt_end: str, schemas: Schemas) -> "TaggedParser":
        return TaggedParser(self, prompt_end, schemas)


class TaggedParser:
    """White space around a block is the template's, which puts it back when the reply is echoed."""

    def __init__(self, tags: Tags, prompt_end: str, schemas: Schemas) -> None:
        self.thinking = prompt_end.rstrip().endswith(tags.thinking[0])
        self._tags, self._schemas = tags, schemas
        self._held = ""
        self._block_is_empty, self._reply_is_empty = True, not self.thinking
        self._searched: int | None = None
        """Inside a call: how far its end has been looked for."""

    def feed(self, text: str) -> list[Piece]:
        self._held += text
        pieces: list[Piece] = []
        while self._step_in_words(pieces) if self._searched is None else self._step_in_call(pieces):
            pass
        return pieces

    def finish(self) -> list[Piece]:
        """A call that was never completed is shown as the text that it is."""
        if self._searched is None:
            return self._words(self._held.rstrip())
        call = self._tags.read_call(self._held, self._schemas)
        return [call] if call else self._words(self._tags.call[0] + self._held)

    def _words(self, text: str) -> list[Piece]:
        text = text.lstrip("\n" if self.thinking else "\n ") if self._block_is_empty else text
        if not text:
            return []
        self._block_is_empty = self._reply_is_empty = False
        return [Words("thinking" if self.thinking else "text", text)]

    def _step_in_words(self, pieces: list[Piece]) -> bool:
        (think, end_of_thought), opening = self._tags.thinking, self._tags.call[0]
        if self._reply_is_empty and think.startswith(self._held.lstrip()[: len(think)]):
            if not self._held.lstrip().startswith(think):
                return False
            self._held, self.thinking, self._reply_is_empty = self._held.lstrip().removeprefix(think), True, False
        # Models do begin a call without closing their thinking.
        tags = [end_of_thought] * self.thinking + [opening] * bool(self._schemas)
        start, tag = min(((self._held.find(tag), tag) for tag in tags if tag in self._held), default=(0, None))
        if tag is None:
            ready = self._held[: safe_length(self._held, tags)].rstrip()
            pieces += self._words(ready)
            self._held = self._held[len(ready) :]
            return False
        pieces += self._words(self._held[:start].rstrip())
        self._held, self._searched = self._held[start + len(tag) :], 0 if tag == opening else None
        self.thinking, self._block_is_empty, self._reply_is_empty = False, True, False
        return True

    def _step_in_call(self, pieces: list[Piece]) -> bool:
        """An argument may hold the closing tag, so the call ends at the first one that completes it."""
        closing = self._tags.call[1]
        end = self._held.find(closing, self._searched)
        if end < 0:
            self._searched = max(self._searched or 0, len(self._held) - len(closing))
        elif call := self._tags.read_call(self._held[:end], self._schemas):
            pieces.append(call)
            self._held, self._searched = self._held[end + len(closing) :], None
        else:
            self._searched = end + 1
        return end >= 0
