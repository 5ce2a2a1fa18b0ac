"""The streaming parser for families that mark thinking and calls with tags."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from cachepin.engine.decoding.scanning import find_first, safe_length
from cachepin.engine.families.family import Piece, Text, Thought
from cachepin.engine.tool_calls.form import Form, Schemas
from cachepin.engine.tool_calls.open_call import OpenCall

_FENCE = re.compile(r"^ *(?:```|~~~)", re.MULTILINE)
_BEFORE_A_MENTION = (" ", '"', "'", "(", "“")
_MORE_OF_A_SENTENCE = re.compile(r" [a-z]")
_WHOLE_NAME = re.compile(r"[\w.-]*+(?=.)", re.DOTALL)


class TagPair(NamedTuple):
    opening: str
    closing: str


_USUAL_THINKING_TAGS = TagPair("<think>", "</think>")


@dataclass(frozen=True)
class Tags:
    forms: tuple[Form, ...]
    thinking: TagPair = _USUAL_THINKING_TAGS
    end_of_thinking: str = "\n</think>\n\n"
    answer_opening: str = ""
    answer_closing: str = ""
    """With the end of the turn. The model's last token is somewhere in it."""

    def call_opening(self, tool: str) -> str:
        return self.forms[0].opening

    def parser(self, prompt_end: str, schemas: Schemas) -> "TaggedParser":
        return TaggedParser(self, prompt_end, schemas)


class TaggedParser:
    """White space around a block is dropped. The template puts it back when the reply is sent to us again."""

    def __init__(self, tags: Tags, prompt_end: str, schemas: Schemas) -> None:
        self.thinking = prompt_end.rstrip().endswith(tags.thinking.opening)
        self.call: OpenCall | None = None
        self._tags = tags
        self._schemas = schemas
        self._held = ""
        """What has been fed, but not yet turned into pieces."""
        self._pieces: list[Piece] = []
        self._may_begin_thinking = not self.thinking
        """Only at the very start of the reply. Later, the tag is just text."""
        self._block = ""
        """The text or thinking that has been passed on since the last tag."""

    def feed(self, text: str) -> list[Piece]:
        self._held += text
        while self._read_call(self.call) if self.call else self._read_prose():
            pass
        return self._take_pieces()

    def give_up_the_call(self) -> list[Piece]:
        if self.call:
            form = self.call.form
            self._add_prose((form.opening if form.is_ordinary_text else "") + self.call.text)
        self.call = None
        return self._take_pieces()

    def finish(self) -> list[Piece]:
        rest = self._held.strip()
        if not (rest.endswith(">") and self._tags.answer_closing.startswith(rest)):
            self._add_prose(self._held.rstrip())
        self.call = None
        return self._take_pieces()

    def _take_pieces(self) -> list[Piece]:
        pieces = self._pieces
        self._pieces = []
        return pieces

    def _add_prose(self, text: str) -> None:
        if not self._block:
            text = text.lstrip("\n" if self.thinking else "\n ")
        if not text:
            return
        self._block += text
        self._may_begin_thinking = False
        self._pieces.append(Thought(text) if self.thinking else Text(text))

    def _pass_on(self, end: int) -> None:
        """White space at the end is held back, since a tag may follow."""
        ready = self._held[:end].rstrip()
        self._add_prose(ready)
        self._held = self._held[len(ready) :]

    def _begin_a_block(self, start: int) -> None:
        self._held = self._held[start:]
        self._block = ""
        self._may_begin_thinking = False

    def _read_prose(self) -> bool:
        """Reads text or thinking up to the next tag. Returns whether there was one."""
        if self._may_begin_thinking:
            opening = self._tags.thinking.opening
            start = self._held.lstrip()
            if start.startswith(opening):
                self._begin_a_block(self._held.index(opening) + len(opening))
                self.thinking = True
            elif opening.startswith(start):
                return False  # it is too early to tell

        tags = self._tags_that_end_prose()
        found = find_first(self._held, tags)
        if found is None:
            self._pass_on(safe_length(self._held, [*tags, self._tags.answer_closing + "\0"]))
            return False
        if found.tag == self._tags.answer_opening:
            self._held = self._held[: found.start] + self._held[found.end :]
            return True
        if not self.thinking:
            return self._open_a_call(found.start, found.tag)
        self._add_prose(self._held[: found.start].rstrip())
        self._begin_a_block(found.end)
        self.thinking = False
        return True

    def _tags_that_end_prose(self) -> list[str]:
        if self.thinking:  # a call in there is only being rehearsed
            return [self._tags.thinking.closing]
        openings = [form.opening for form in self._tags.forms] if self._schemas else []
        return [*openings, *filter(None, [self._tags.answer_opening])]

    def _open_a_call(self, start: int, opening: str) -> bool:
        end = start + len(opening)
        form = next(form for form in self._tags.forms if form.opening == opening)
        opens = self._opens_a_call(form, self._block + self._held[:start], self._held[end:])
        self._pass_on(end if opens is False else start)
        if opens:
            self._begin_a_block(self._held.index(opening) + len(opening))
            self.call = OpenCall(form, self._schemas)
        return opens is not None

    def _opens_a_call(self, form: Form, before: str, following: str) -> bool | None:
        """None if it is too early to tell. Once a call is open, the grammar leaves the model no other way."""
        if _is_a_mention(before) or before.rstrip().endswith(tuple(one.opening for one in self._tags.forms)):
            return False
        if form.is_ordinary_text:
            name = _WHOLE_NAME.match(following)
            return name[0] in self._schemas if name else None
        if before.strip() and before.endswith("\n"):  # there, the tag may be a sentence's first word
            return None if following in ("", " ") else not _MORE_OF_A_SENTENCE.match(following)
        return True

    def _read_call(self, call: OpenCall) -> bool:
        self._pieces += call.feed(self._held)
        self._held = call.rest or ""
        if call.rest is not None:
            self.call = None
        return call.rest is not None


def _is_a_mention(before: str) -> bool:
    """Whether a tag after this text is quoted as code, or stands inside a sentence."""
    _, _, line = before.rpartition("\n")
    if len(_FENCE.findall(before)) % 2 or line.count("`") % 2:
        return True
    return bool(line.strip()) and line.endswith(_BEFORE_A_MENTION)
