"""The streaming parser for families whose reply is a series of messages, each with a header."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from cachepin.engine.decoding.scanning import find_first, safe_length
from cachepin.engine.families.family import Piece, Text, Thought
from cachepin.engine.tool_calls.form import Form, Schemas
from cachepin.engine.tool_calls.open_call import OpenCall

END_OF_HEADER = "<|message|>"


class Channel(Enum):
    THINKING = auto()
    TEXT = auto()
    CALL = auto()


@dataclass(frozen=True, kw_only=True)
class Channels:
    forms: tuple[Form]
    """A form with an opening begins inside the header, and one without begins after it."""
    channel_of: Callable[[str], Channel]
    """By the header."""
    end_tags: tuple[str, ...]
    end_of_thinking: str
    answer_opening: str
    header_of_a_call: str
    """With `{}` for the tool's name."""

    def call_opening(self, tool: str) -> str:
        return self.header_of_a_call.format(tool)

    def parser(self, prompt_end: str, schemas: Schemas) -> "ChannelParser":
        return ChannelParser(self, schemas)


class ChannelParser:
    def __init__(self, channels: Channels, schemas: Schemas) -> None:
        self.thinking = False
        self.call: OpenCall | None = None
        self._channels = channels
        self._schemas = schemas
        self._held = ""
        """What has been fed, but not yet turned into pieces."""
        self._in_body = False
        self._pieces: list[Piece] = []

    def feed(self, text: str) -> list[Piece]:
        self._held += text
        while self._read_on():
            pass
        pieces = self._pieces
        self._pieces = []
        return pieces

    def give_up_the_call(self) -> list[Piece]:
        written = self.call.text if self.call else ""
        self.call = None
        return [Text(written)] if written else []

    def finish(self) -> list[Piece]:
        is_unfinished_header = not self._in_body and ("<|" in self._held or self._held.startswith(" to="))
        if not is_unfinished_header:
            self._add_prose(self._held)
        self.call = None
        return self._pieces

    def _read_on(self) -> bool:
        """Returns whether there may be more to read."""
        if self.call:
            return self._read_call(self.call)
        return self._read_body() if self._in_body else self._read_header()

    def _read_header(self) -> bool:
        (form,) = self._channels.forms
        header, end, body = self._held.partition(END_OF_HEADER)
        if self._schemas and form.opening and form.opening in header:
            _, _, self._held = self._held.partition(form.opening)
            self.call = OpenCall(form, self._schemas)
        elif end:
            channel = self._channels.channel_of(header)
            self.thinking = channel is Channel.THINKING
            self._held = body
            if self._schemas and channel is Channel.CALL:
                self.call = OpenCall(form, self._schemas)
        else:
            return False
        self._in_body = True
        return True

    def _read_call(self, call: OpenCall) -> bool:
        self._pieces += call.feed(self._held)
        self._held = call.rest or ""
        if call.rest is not None:
            self.call = None
            self._in_body = False  # whatever comes before the next header is dropped with it
        return call.rest is not None

    def _read_body(self) -> bool:
        found = find_first(self._held, self._channels.end_tags)
        ready = found.start if found else safe_length(self._held, self._channels.end_tags)
        self._add_prose(self._held[:ready])
        self._held = self._held[found.end if found else ready :]
        if found:
            self._in_body = False
            self.thinking = False
        return found is not None

    def _add_prose(self, text: str) -> None:
        if text and (self._in_body or text.strip()):
            self._pieces.append(Thought(text) if self.thinking else Text(text))
