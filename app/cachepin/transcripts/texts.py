"""Titles, descriptions and recorded requests, read on demand and never stored."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from cachepin.messages.body import decode
from cachepin.messages.content import as_blocks
from cachepin.messages.fingerprint import message_hash

_EDGE_BYTES = 2**17
_LONGEST_TITLE = 120
_TITLE_FIELDS = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}


def _rows(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with suppress(ValueError, RecursionError):
            if isinstance(row := decode(line), dict):
                yield row


def session_title(path: Path) -> str | None:
    """The name that the user or the client gave it, or else its first prompt. Only the file's ends are read."""
    try:
        with path.open("rb") as file:
            head = file.read(_EDGE_BYTES)
            file.seek(max(len(head), path.stat().st_size - _EDGE_BYTES))
            lines = (head + b"\n" + file.read()).split(b"\n")
    except OSError:
        return None
    named = list(_rows(line for line in lines if b'-title"' in line or b'"summary"' in line))
    titles = (row.get(name) for kind, name in _TITLE_FIELDS.items() for row in named[::-1] if row.get("type") == kind)
    title = next(filter(None, titles), None) or next(_prompts(_rows(head.split(b"\n"))), None)
    return " ".join(str(title).split())[:_LONGEST_TITLE] if title else None


def _prompts(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        if row.get("type") == "user" and not row.get("isMeta") and isinstance(row.get("message"), dict):
            for block in as_blocks(row["message"].get("content")):
                text = block.get("text") if isinstance(block, dict) else None
                if isinstance(text, str) and not text.lstrip().startswith("<"):
                    yield text


def agent_file(session_file: Path, agent: str) -> Path:
    name = f"agent-{Path(agent).name}.jsonl"
    places = (session_file.with_suffix("") / "subagents" / name, session_file.with_name(name))
    return next(filter(Path.exists, places), session_file)


def agent_description(session_file: Path, agent: str) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        meta = decode(agent_file(session_file, agent).with_suffix(".meta.json").read_bytes())
        return " ".join(str(meta["description"]).split())[:_LONGEST_TITLE]
    return None


def recorded_request(path: Path, message_id: str) -> dict[str, Any] | None:
    """The request behind a reply, in content though not in bytes. None where the file does not hold it."""
    try:
        with path.open("rb") as file:
            rows = list(_rows(file))
        reply = next(row for row in rows if row.get("type") == "assistant" and row["message"].get("id") == message_id)
        requests = {row["id"]: row for row in rows if row.get("type") == "api-request"}
        request = requests[reply["requestRef"]]
        shape = next(row["shape"] for row in rows if "shape" in row and row["shapeHash"] == request["shapeHash"])
        messages = _messages_by_hash(rows)
        history = [messages.get(digest[:16], "(not recorded)") for digest in _hashes(request, requests)]
        system = [{"type": "text", "text": "(the billing stamp)"}, *as_blocks(shape.get("system"))]
        return {**request["params"], "tools": shape.get("tools"), "system": system, "messages": history}
    except (OSError, StopIteration, LookupError, TypeError, AttributeError):
        return None


def _hashes(request: dict[str, Any], requests: dict[str, dict[str, Any]]) -> list[str]:
    chain = [request]
    while chain[-1].get("keep") and len(chain) <= len(requests):
        chain.append(requests[chain[-1]["base"]])
    hashes: list[str] = []
    for step in reversed(chain):
        hashes[step.get("keep", 0) :] = step["tail"]
    return hashes


def _messages_by_hash(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Ordinary messages have no row of their own, and are put together from their blocks."""
    found = {row["hash"][:16]: row["message"] for row in rows if row.get("type") == "api-request-blob"}
    spoken = [row["message"] for row in rows if row.get("type") in ("user", "assistant")]
    replies: dict[str, list[Any]] = {}
    prompts = []
    for reply_id, group in groupby(spoken, lambda message: message.get("id")):
        blocks = [block for message in group for block in as_blocks(message.get("content"))]
        if reply_id:
            replies.setdefault(reply_id, []).extend(blocks)
        else:
            prompts.append({"role": "user", "content": blocks})
    messages = prompts + [{"role": "assistant", "content": blocks} for blocks in replies.values()]
    return {message_hash(message).hex(): message for message in messages} | found
