"""Reads a part of a recorded request again, to show what changed. Memory does not grow with the file's text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from cachepin.messages.content import as_blocks
from cachepin.messages.fingerprint import message_hash
from cachepin.transcripts.lines import LONGEST_LINE
from cachepin.transcripts.texts import whole_rows

Json = dict[str, Any]
_MESSAGE_LOCATION = re.compile(r"messages\[(\d+)\]")
_HASH_DIGITS = 16
_NOT_RECORDED = "(not recorded)"


def recorded_request(path: Path, message_id: str, location: str) -> Json | None:
    """The request behind a reply, in content though not in bytes. Of its messages, only that at `location` is there."""
    with suppress(OSError, StopIteration, LookupError, TypeError, AttributeError):
        if path.is_file():
            return _read_request(path, message_id, location)
    return None


def _read_request(path: Path, message_id: str, location: str) -> Json:
    replies = (row for row in _rows(path, message_id) if row.get("type") == "assistant")
    request_id = next(row["requestRef"] for row in replies if row["message"].get("id") == message_id)
    request = next(row for row in _rows(path, request_id) if row.get("id") == request_id)
    shape = next(row["shape"] for row in _rows(path, request["shapeHash"]) if "shape" in row)
    hashes = _message_hashes(path, request_id)
    messages: list[Any] = [_NOT_RECORDED for _ in hashes]
    wanted = _MESSAGE_LOCATION.fullmatch(location)
    if wanted and int(wanted[1]) < len(hashes):
        messages[int(wanted[1])] = _find_message(path, hashes[int(wanted[1])][:_HASH_DIGITS])
    system = [{"type": "text", "text": "(the billing stamp)"}, *as_blocks(shape.get("system"))]
    return {**request["params"], "tools": shape.get("tools"), "system": system, "messages": messages}


def _rows(path: Path, holding: str = "") -> Iterator[Json]:
    wanted = holding.encode()
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(LONGEST_LINE), b"")
        yield from whole_rows(line for line in lines if wanted in line)


def _message_hashes(path: Path, request_id: str) -> list[str]:
    """Each request keeps some messages of its base, and adds a tail."""
    steps = {}
    for row in _rows(path, '"api-request"'):
        if row.get("type") == "api-request":
            steps[row["id"]] = {name: row.get(name) for name in ("base", "keep", "tail")}
    chain = [steps[request_id]]
    while chain[-1]["keep"] and len(chain) <= len(steps):
        chain.append(steps[chain[-1]["base"]])
    hashes: list[str] = []
    for step in reversed(chain):
        hashes[step["keep"] or 0 :] = step["tail"] or ()
    return hashes


def _find_message(path: Path, digest: str) -> Any:
    for row in _rows(path, digest):
        if row.get("type") == "api-request-blob" and row["hash"].startswith(digest):
            return row["message"]
    for message in _ordinary_messages(path):
        if message_hash(message).hex() == digest:
            return message
    return _NOT_RECORDED


def _ordinary_messages(path: Path) -> Iterator[Json]:
    """They have no row of their own, and are put together from their blocks."""
    spoken = (row["message"] for row in _rows(path) if row.get("type") in ("user", "assistant"))
    reply_id = None
    reply_blocks: list[Any] = []
    for message_id, group in groupby(spoken, lambda message: message.get("id")):
        blocks = [block for message in group for block in as_blocks(message.get("content"))]
        if not message_id:
            yield {"role": "user", "content": blocks}
            continue
        # A tool's result may be written before the rest of the reply that called it.
        reply_blocks = reply_blocks + blocks if message_id == reply_id else blocks
        reply_id = message_id
        yield {"role": "assistant", "content": reply_blocks}
