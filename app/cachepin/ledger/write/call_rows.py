"""An exchange as a row of `calls`. Each source fills the common columns, and some of its own."""

from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from cachepin.ledger.days import day_of
from cachepin.ledger.fingerprints import NewParts
from cachepin.messages.caller import AUXILIARY
from cachepin.messages.exchange import Exchange, Link
from cachepin.messages.models import is_regional

_MOST_TOOL_NAMES = 3
_NO_LINK = Link()
USAGE_COLUMNS = (
    *("said_input", "said_read", "said_creation", "said_prompt", "creation_1h", "output"),
    *("fast", "us_only", "web_searches", "later_reads", "later_writes", "unbilled"),
)


class CallRow(msgspec.Struct, array_like=True, gc=False):
    """Flags are integers, and absent texts are empty where they can be: sqlite3 binds those fastest."""

    message_id: str | None
    session: str
    agent: str
    started: float
    day: str
    duration: float | None
    model: str
    requested_model: str | None
    client: str | None
    prefix: bytes | None
    request_id: str | None
    request_class: str | None
    waiting: str | None
    tool_calls: int
    tools: str
    verdict: str
    said_input: int | None
    said_read: int | None
    said_creation: int | None
    said_prompt: int | None
    creation_1h: int
    output: int | None
    fast: int
    us_only: int
    web_searches: int
    later_reads: int
    later_writes: int
    unbilled: int
    unfinished: int
    extra: int


class _SentRow(CallRow, gc=False):
    status: int = 200
    first_token: float | None = None
    server: str | None = None
    kind: str | None = None
    stated: int = 0


class WireRow(_SentRow, gc=False):
    beta_change: str | None = None
    dropped: int = 0
    on_wire: int = 1


class CompanionRow(_SentRow, gc=False):
    refresh: int = 0
    companion_id: str | None = None
    expected_gain_usd: float | None = None
    client_compacts_above: int | None = None
    by_companion: int = 1


class TranscriptRow(CallRow, gc=False):
    compacted: int = 0
    copied: int = 0
    effort: str = ""
    added: int = 0
    written: float = 0
    follows: str = ""
    follows_written: float = 0
    named_server: str = ""
    branch: str = ""
    in_transcript: int = 1


R = TypeVar("R", bound=CallRow)


def _row(kind: type[R], call: Exchange, parts: NewParts, *, extra: bool) -> R:
    usage = call.usage
    return kind(
        message_id=call.message_id,
        session=call.session,
        agent=call.agent,
        started=call.started,
        day=day_of(call.started),
        duration=call.duration,
        model=call.model,
        requested_model=call.requested_model,
        client=call.client,
        prefix=parts.add(call.prefix) if call.prefix else None,
        request_id=call.request_id,
        request_class=call.request_class,
        waiting=str(call.waiting) if call.waiting else None,
        tool_calls=len(call.tools),
        tools=", ".join(sorted(set(call.tools))[:_MOST_TOOL_NAMES]),
        verdict=call.verdict or "",
        said_input=usage.input,
        said_read=usage.read,
        said_creation=usage.creation,
        said_prompt=usage.prompt,
        creation_1h=usage.creation_1h,
        output=usage.output,
        fast=int(usage.fast),
        us_only=int(usage.us_only or is_regional(call.requested_model or call.model, call.server)),
        web_searches=usage.web_searches,
        later_reads=usage.later_reads,
        later_writes=usage.later_writes,
        unbilled=int(usage.unbilled),
        unfinished=int(call.unfinished),
        extra=int(extra),
    )


def _sent_columns(call: Exchange) -> dict[str, Any]:
    return {
        "status": call.status,
        "first_token": call.first_token,
        "server": call.server,
        "kind": call.answers,
        "stated": int(call.stated),
    }


def wire_row(call: Exchange, parts: NewParts, *, extra: bool = False) -> WireRow:
    row = _row(WireRow, call, parts, extra=extra)
    return replace(row, **_sent_columns(call), beta_change=call.beta_change, dropped=int(call.dropped))


def companion_row(call: Exchange, parts: NewParts) -> CompanionRow:
    row = _row(CompanionRow, call, parts, extra=False)
    row.refresh = int(call.refresh)
    row.companion_id = call.companion_id
    row.expected_gain_usd = call.expected_gain_usd
    row.client_compacts_above = call.client_compacts_above
    return replace(row, **_sent_columns(call))


def transcript_row(call: Exchange, parts: NewParts, *, extra: bool = False) -> TranscriptRow:
    row = _row(TranscriptRow, call, parts, extra=extra)
    follows = call.follows or _NO_LINK
    row.compacted = int(call.compacted)
    row.copied = int(call.copied)
    row.effort = call.effort or ""
    row.added = call.added
    row.branch = call.branch
    row.named_server = call.named_server
    row.written = (call.link or _NO_LINK).written
    row.follows = follows.message_id or follows.row or ""
    row.follows_written = follows.written
    return row


def extras_of(call: Exchange) -> list[Exchange]:
    """Each is stored beside its call, since it has a model and rates of its own."""
    return [
        replace(
            call,
            message_id=call.message_id and f"{call.message_id}+{number}",
            model=extra.model or call.model,
            usage=extra.usage,
            request_class=AUXILIARY,
            prefix=None,
            first_token=None,
        )
        for number, extra in enumerate(call.usage.extras, 1)
    ]
