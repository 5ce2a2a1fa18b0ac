"""Puts the notes with which Claude Code opens a conversation in order: what most conversations share comes first.

The client names the project in the middle of its system prompt, and lists its skills after the user's first words.
In that order, each new session would have to read them all again.
"""

import re
from enum import IntEnum
from typing import NamedTuple

import msgspec

from cachepin.engine.request import Json, Message, Request, Role
from cachepin.messages.content import as_blocks
from cachepin.messages.reminders import OPENING, as_reminder, is_reminder


class _Reach(IntEnum):
    EVERY_PROJECT = 0
    THIS_PROJECT = 1
    THIS_SESSION = 2


class _Note(NamedTuple):
    reach: _Reach
    text: str

    @property
    def reminder(self) -> str:
        return self.text if is_reminder(self.text) else as_reminder(self.text)


_OF_THIS_PROJECT = re.compile(
    r"^ - (?:Primary working|Additional working|Is a git|This is a git).*\n?(?:  +- .*\n?)*", re.MULTILINE
)
_OF_THIS_SESSION = re.compile(
    r"^(?:Today's date is .*|gitStatus: (?s:.*)| - .*[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}.*\n?)", re.MULTILINE
)
_MEMORY_FOLDER = re.compile(r"`[^`\n]*[/\\]projects[/\\][^`\n]+[/\\]memory[/\\]?`")
_NAMED_LATER = "the memory folder that is named further down"
_REACH_BY_FIRST_WORDS = {"Attribution": _Reach.EVERY_PROJECT, "As you answer": _Reach.THIS_SESSION}


class Opening(NamedTuple):
    request: Request
    shared: list[list[str]]
    """The beginnings of the first message that other conversations are likely to have too, each as its notes."""


def arrange_the_opening(request: Request) -> Opening:
    first, *later = request.messages
    if first.role is not Role.USER:
        return Opening(request, [])
    own_blocks = list(as_blocks(first.content))
    notes: list[_Note] = []
    while later and later[0].role is Role.SYSTEM and all(map(_text_of, as_blocks(later[0].content))):
        for block in as_blocks(later.pop(0).content):
            notes.append(_Note(_Reach.EVERY_PROJECT, _without_what_varies(_text_of(block), notes)))
    system = [_with_a_general_text(block, notes) for block in as_blocks(request.system)]
    while len(own_blocks) > 1 and is_reminder(_text_of(own_blocks[0])):  # the last is the user's, whatever it holds
        notes.append(_as_a_note(_text_of(own_blocks.pop(0))))

    notes = [note for note in sorted(notes, key=lambda note: note.reach) if note.text.strip()]
    shared = [[note.reminder for note in notes if note.reach <= reach] for reach in _Reach]
    blocks = [{"type": "text", "text": text} for text in shared[-1]]
    messages = [Message(Role.USER, blocks + own_blocks), *later]
    return Opening(msgspec.structs.replace(request, system=system, messages=messages), list(filter(None, shared)))


def _text_of(block: Json) -> str:
    text = block.get("text")
    return text if block.get("type") == "text" and isinstance(text, str) else ""


def _with_a_general_text(block: Json, notes: list[_Note]) -> Json:
    """Only Claude Code's own system prompt is changed, which its memory folder tells."""
    if not _MEMORY_FOLDER.search(_text_of(block)):
        return block
    return {**block, "text": _without_what_varies(_text_of(block), notes)}


def _without_what_varies(text: str, notes: list[_Note]) -> str:
    """That is added to `notes`."""
    for pattern, reach in ((_OF_THIS_SESSION, _Reach.THIS_SESSION), (_OF_THIS_PROJECT, _Reach.THIS_PROJECT)):
        notes.append(_Note(reach, "\n".join(found.strip() for found in pattern.findall(text))))
        text = pattern.sub("", text)
    folder = _MEMORY_FOLDER.search(text)
    if folder is None:
        return text.strip()
    notes.append(_Note(_Reach.THIS_PROJECT, f"Your memory folder is {folder[0]}."))
    return text.replace(folder[0], _NAMED_LATER).strip()


def _as_a_note(reminder: str) -> _Note:
    words = reminder.removeprefix(OPENING).lstrip()
    reaches = (reach for first_words, reach in _REACH_BY_FIRST_WORDS.items() if words.startswith(first_words))
    return _Note(next(reaches, _Reach.THIS_PROJECT), reminder)
