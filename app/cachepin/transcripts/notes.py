"""What the client notes in words: the commands that were run, and the errors that it met. No text is kept."""

import re
from collections.abc import Iterator

from cachepin.messages.additions import Added
from cachepin.messages.choices import FAST, STANDARD, Setting
from cachepin.messages.models import claude_model
from cachepin.transcripts.rows import ContentBlock, Row

_LONGEST_NOTE = 400
_COMMAND = "<command-"
_OUTPUT = "<local-command-stdout>"
_LOGIN = "<command-name>/login</command-name>"
_COMMAND_NAME = re.compile(r"<command-name>/?([^<\n]{1,200})</command-name>")
_STYLING = re.compile(r"\x1b\[[\d;]*m|[`*]")
_MODEL = re.compile(r"^Set model to (.+)|· model set to (.+)")
_EFFORT = re.compile(r"^(?:Set effort level|Effort level set) to ([a-z]{1,12})\b")
_EFFORT_WITH_A_MODEL = re.compile(r"^(?:Set|Kept) model .* with ([a-z]{1,12}) effort")
_FAST_MODE = re.compile(r"(?:^\W*|· )Fast mode (ON|OFF)")
_REFUSED = {
    Added.REFUSED_IMAGE: re.compile(r"\bimages?\b", re.IGNORECASE),
    Added.REFUSED_DOCUMENT: re.compile(r"\b(pdf|document)s?\b", re.IGNORECASE),
}


def opening_text(row: Row) -> str:
    content = row.message.content if row.message else row.content
    if isinstance(content, list) and content and isinstance(content[0], ContentBlock):
        content = content[0].text
    return content[:_LONGEST_NOTE] if isinstance(content, str) else ""


def is_a_login(text: str) -> bool:
    return text.startswith(_COMMAND) and _LOGIN in text


def command_typed(text: str) -> str | None:
    named = _COMMAND_NAME.search(text) if text.startswith(_COMMAND) else None
    return named[1] if named else None


def settings_chosen(text: str) -> Iterator[tuple[Setting, str]]:
    """From a command's output. A model whose name is not one of Claude's is given as "other"."""
    if not text.startswith(_OUTPUT):
        return
    said = _STYLING.sub("", text.removeprefix(_OUTPUT))
    if named := _MODEL.search(said):
        model = claude_model(named[1] or named[2])
        yield Setting.MODEL, model.api_name if model else "other"
    if effort := _EFFORT.search(said) or _EFFORT_WITH_A_MODEL.search(said):
        yield Setting.EFFORT, effort[1]
    if fast_mode := _FAST_MODE.search(said):
        yield Setting.SPEED, FAST if fast_mode[1] == "ON" else STANDARD


def what_was_refused(error: str) -> int:
    """Flags of `Added`. The client takes what the server refused out of the history, and tries again."""
    return sum(flag for flag, words in _REFUSED.items() if words.search(error))
