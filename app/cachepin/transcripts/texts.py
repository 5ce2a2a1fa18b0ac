"""Titles and descriptions, read on demand and never stored."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cachepin.errors import BAD_JSON
from cachepin.messages.body import decode
from cachepin.messages.content import as_blocks

_EDGE_BYTES = 2**17
_OPENING_BYTES = 2**20
_LONGEST_TITLE = 120
_TITLE_FIELDS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}
"""By the type of row, the best first."""


def whole_rows(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(*BAD_JSON):
            row = decode(line)
            if isinstance(row, dict):
                yield row


def session_title(path: Path) -> str | None:
    """The name that the user or the client gave it, or else its first prompt. Only the file's ends are read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = file.read(_EDGE_BYTES)
            file.seek(max(len(head), path.stat().st_size - _EDGE_BYTES))
            tail = file.read()
    except OSError:
        return None
    title = _given_title(head + b"\n" + tail) or _first_prompt(head)
    return _one_line(title) if title else None


def _given_title(text: bytes) -> object:
    lines = [line for line in text.split(b"\n") if b'-title"' in line or b'"summary"' in line]
    latest_first = list(whole_rows(reversed(lines)))
    for row_type, name in _TITLE_FIELDS.items():
        for row in latest_first:
            if row.get("type") == row_type and row.get(name):
                return row[name]
    return None


def _first_prompt(head: bytes) -> str | None:
    for row in whole_rows(head.split(b"\n")):
        if row.get("type") != "user" or row.get("isMeta") or not isinstance(row.get("message"), dict):
            continue
        for block in as_blocks(row["message"].get("content")):
            text = block.get("text") if isinstance(block, dict) else None
            if isinstance(text, str) and not text.lstrip().startswith("<"):  # the client's own notes are in tags
                return text
    return None


def _one_line(text: object) -> str:
    return " ".join(str(text).split())[:_LONGEST_TITLE]


def memory_files(path: Path) -> dict[str, int]:
    """The size of each that the session began with, by its path. Only newer clients record them."""
    sizes: dict[str, int] = {}
    with suppress(OSError, LookupError, TypeError):
        if path.is_file():
            with path.open("rb") as file:
                lines = file.read(_OPENING_BYTES).split(b"\n")
            for row in whole_rows(line for line in lines if b'"instructions"' in line):
                if row.get("type") == "attachment" and row["attachment"]["type"] == "instructions":
                    sizes |= {str(one["path"]): len(one["content"]) for one in row["attachment"]["files"]}
    return sizes


def agent_file(session_file: Path, agent: str) -> Path:
    name = f"agent-{Path(agent).name}.jsonl"
    places = (session_file.with_suffix("") / "subagents" / name, session_file.with_name(name))
    return next(filter(Path.is_file, places), session_file)


def agent_description(session_file: Path, agent: str) -> str | None:
    with suppress(OSError, LookupError, TypeError, *BAD_JSON):
        meta_file = agent_file(session_file, agent).with_suffix(".meta.json")
        if meta_file.is_file():
            return _one_line(decode(meta_file.read_bytes())["description"])
    return None
