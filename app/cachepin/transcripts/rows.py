"""The few fields of a transcript's rows that we use. The format is undocumented, so all are optional."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import msgspec

from cachepin.errors import BAD_JSON
from cachepin.messages.body import without_lone_surrogates
from cachepin.messages.usage import Refusal, ReportedUsage

_ABSENT = msgspec.Raw(b"null")
_OTHER = str | int | float | bool | list[Any] | None


class _Input(msgspec.Struct, gc=False):
    subagent_type: Any = None
    skill: Any = None


class ContentBlock(msgspec.Struct, gc=False):
    type: str | None = None
    id: str | None = None
    name: str | None = None
    tool_use_id: str | None = None
    text: Any = None
    input: _Input | _OTHER = None
    trigger: Refusal | _OTHER = None
    """Of a block that hands the reply over to another model."""


class Message(msgspec.Struct, gc=False):
    id: str | None = None
    role: str | None = None
    model: str | None = None
    diagnostics: Any = None
    usage: ReportedUsage | None = None
    stop_reason: str | None = None
    stop_details: Refusal | _OTHER = None
    content: list[ContentBlock | str | None] | str | None = None

    @property
    def refusal(self) -> Refusal | None:
        return as_refusal(self.stop_details) if self.stop_reason == "refusal" else None


def as_refusal(details: object) -> Refusal:
    return details if isinstance(details, Refusal) else Refusal()


class Attachment(msgspec.Struct, gc=False, rename="camel"):
    type: str | None = None
    # Only those that list a part of the first prompt are decoded further.
    content: msgspec.Raw = _ABSENT
    names: msgspec.Raw = _ABSENT
    skill_count: msgspec.Raw = _ABSENT
    added_names: msgspec.Raw = _ABSENT
    added_lines: msgspec.Raw = _ABSENT
    added_blocks: msgspec.Raw = _ABSENT
    files: msgspec.Raw = _ABSENT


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
    logical_parent_uuid: str | None = None
    """Across a compaction."""
    forked_from: Any = None
    cwd: str | None = None
    git_branch: Any = None
    version: str | None = None
    permission_mode: str | None = None
    message: Message | None = None
    content: Any = None
    """Of a system row, which has no message."""
    is_api_error_message: bool | None = None
    api_error_status: Any = None
    error: Any = None
    quota_limits: Any = None
    tool_use_result: AgentResult | list[msgspec.Raw] | str | float | bool | None = None
    attachment: Attachment | None = None
    effort: Any = None
    request_id: str | None = None
    request_ref: str | None = None
    requested_model: str | None = None
    # The rows in which newer clients record their requests.
    id: str | None = None
    shape_hash: str | None = None
    shape: dict[str, Any] | None = None
    hash: str | None = None
    params: msgspec.Raw = _ABSENT
    base: str | None = None
    keep: int = 0
    tail: list[str] | None = None
    provider: str | None = None
    credential: str | None = None
    # The client's own running total.
    model_usage: Any = None
    start_time: Any = None
    total_duration: Any = None

    @property
    def time(self) -> float | None:
        return self.timestamp.timestamp() if self.timestamp else None


class _AnyRow(msgspec.Struct, rename="camel"):
    type: Any = None
    uuid: Any = None
    parent_uuid: Any = None


class Decoded(NamedTuple):
    rows: list[Row]
    damaged: int


_row_decoder = msgspec.json.Decoder(Row)


def decode_rows(lines: bytes) -> Decoded:
    with suppress(*BAD_JSON):
        return Decoded(_row_decoder.decode_lines(lines), 0)
    tried = [_decode_one(line) for line in lines.split(b"\n") if line.strip()]
    rows = [row for row in tried if row is not None]
    return Decoded(rows, len(tried) - len(rows))


def _decode_one(line: bytes) -> Row | None:
    with suppress(*BAD_JSON):
        return _row_decoder.decode(line)
    mended = without_lone_surrogates(line.decode("utf-8-sig", "replace").strip("\0").encode())
    with suppress(*BAD_JSON):
        return _row_decoder.decode(mended)
    with suppress(*BAD_JSON):
        row = msgspec.json.decode(mended, type=_AnyRow)
        if row.type != "assistant":  # other kinds of row are free to use our fields' names in other ways
            return Row(uuid=_text(row.uuid), parent_uuid=_text(row.parent_uuid))
    return None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
