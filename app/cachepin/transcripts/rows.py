"""The few fields of a transcript's rows that we use. The format is undocumented, so all are optional."""

from datetime import datetime
from typing import Annotated, Any

import msgspec

from cachepin.messages.body import without_lone_surrogates
from cachepin.messages.usage import ReportedUsage

_OTHER = str | int | float | bool | list[Any] | None


class _Input(msgspec.Struct, gc=False):
    subagent_type: Any = None


class ContentBlock(msgspec.Struct, gc=False):
    type: str | None = None
    id: str | None = None
    tool_use_id: str | None = None
    input: _Input | _OTHER = None


class Message(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    usage: ReportedUsage | None = None
    content: list[ContentBlock | str | None] | str | None = None


class AgentResult(msgspec.Struct, gc=False, rename="camel"):
    agent_id: Any = None
    agent_type: Any = None


class Row(msgspec.Struct, gc=False, rename="camel"):
    type: str = ""
    subtype: str | None = None
    timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    forked_from: Any = None
    cwd: str | None = None
    version: str | None = None
    permission_mode: str | None = None
    message: Message | None = None
    tool_use_result: AgentResult | list[msgspec.Raw] | str | float | bool | None = None
    request_id: str | None = None
    request_ref: str | None = None
    requested_model: str | None = None
    # The rows in which newer clients record their requests.
    id: str | None = None
    shape_hash: str | None = None
    shape: dict[str, Any] | None = None
    params: dict[str, Any] | None = None
    base: str | None = None
    keep: int = 0
    tail: list[str] | None = None
    provider: str | None = None
    credential: str | None = None


class _Kind(msgspec.Struct):
    type: Any = None


_rows = msgspec.json.Decoder(Row)


def decode_rows(lines: bytes) -> tuple[list[Row], int]:
    """The rows, and how many lines were damaged."""
    try:
        return _rows.decode_lines(lines), 0
    except (ValueError, RecursionError):
        rows = [_decode_one(line) for line in lines.split(b"\n") if line.strip()]
        return [row for row in rows if row], rows.count(None)


def _decode_one(line: bytes) -> Row | None:
    try:
        return _rows.decode(line)
    except (ValueError, RecursionError):
        mended = without_lone_surrogates(line.decode("utf-8-sig", "replace").strip("\0").encode())
    try:
        return _rows.decode(mended)
    except msgspec.ValidationError:
        pass
    except (ValueError, RecursionError):
        return None
    try:  # other kinds of row are free to use our fields' names in other ways
        return None if msgspec.json.decode(mended, type=_Kind).type == "assistant" else Row()
    except (ValueError, RecursionError):
        return None
