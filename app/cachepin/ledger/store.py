"""Stores exchanges, inside a transaction of the writer. A call that both sources hold is one row."""

import sqlite3
import time
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

import msgspec

from cachepin.ledger.columns import insert_into, values_of
from cachepin.ledger.parts import NewParts
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import NO_SESSION, AgentFacts, Exchange, PlanUse, SessionFacts
from cachepin.messages.usage import Usage

_QUARTER_HOUR = 900
"""Every time zone begins its day on one."""


class _Call(msgspec.Struct, array_like=True, gc=False):
    """The columns that every source fills. Flags are integers, which sqlite3 binds faster than bools."""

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
    waiting: str | None
    input: int | None
    read: int | None
    creation: int | None
    creation_1h: int
    output: int | None
    prompt: int | None
    fast: int
    us_only: int


class _SentCall(_Call, gc=False):
    status: int
    request_class: str | None
    first_token: float | None
    server: str | None
    kind: str | None
    stated: int


class _WireCall(_SentCall, gc=False):
    beta_change: str | None
    on_wire: int = 1


class _CompanionCall(_SentCall, gc=False):
    refresh: int
    by_companion: int = 1


class _TranscriptCall(_Call, gc=False):
    compacted: int
    copied: int
    in_transcript: int = 1


def _common_columns(call: Exchange, parts: NewParts) -> dict[str, object]:
    usage = call.usage
    return {
        "message_id": call.message_id,
        "session": call.session,
        "agent": call.agent,
        "started": call.started,
        "day": day_of(call.started),
        "duration": call.duration,
        "model": call.model,
        "requested_model": call.requested_model,
        "client": call.client,
        "prefix": parts.add(call.prefix) if call.prefix else None,
        "request_id": call.request_id,
        "waiting": call.waiting.value if call.waiting else None,
        "input": usage.input,
        "read": usage.read,
        "creation": usage.creation,
        "creation_1h": usage.creation_1h,
        "output": usage.output,
        "prompt": usage.prompt,
        "fast": int(usage.fast),
        "us_only": int(usage.us_only),
    }


def _sent_columns(call: Exchange, parts: NewParts) -> dict[str, object]:
    return {
        **_common_columns(call, parts),
        "status": call.status,
        "request_class": call.request_class,
        "first_token": call.first_token,
        "server": call.server,
        "kind": call.answers,
        "stated": int(call.stated),
    }


def _take(columns: Iterable[str], *, where: str = "TRUE") -> str:
    return ", ".join(f"{name} = iif({where}, excluded.{name}, {name})" for name in columns)


_USAGE = Usage.__struct_fields__
_BETTER_KNOWN_ELSEWHERE = ("session", "agent", "prefix", "waiting", "request_class")
_SURELY_ON_THE_WIRE = [name for name in _WireCall.__struct_fields__ if name not in _BETTER_KNOWN_ELSEWHERE]
# The wire's figures win. A transcript knows the sessions and subagents that old clients do not name on the wire.
_STORE_WIRE_CALL = f"""{insert_into("calls", _WireCall)} ON CONFLICT DO UPDATE SET
    {_take(_SURELY_ON_THE_WIRE)},
    request_class = ifnull(excluded.request_class, request_class),
    {_take(["prefix"], where="excluded.prefix NOT NULL")},
    {_take(["session"], where=f"excluded.session != '{NO_SESSION}'")},
    {_take(["agent"], where=f"excluded.agent != '{MAIN}'")}
    WHERE NOT on_wire"""
# Of two transcripts that hold one call, the original wins over a fork's copy.
_IS_ORIGINAL = "NOT on_wire AND copied AND NOT excluded.copied"
_IS_LATER = f"""{_IS_ORIGINAL} OR NOT on_wire AND
    (session = excluded.session AND copied = excluded.copied OR excluded.output > output)"""
# Side agents repeat the main conversation's rows in files of their own.
_IS_OWNER = f"""NOT excluded.copied AND session = excluded.session AND
    (excluded.agent = '{MAIN}' AND in_transcript OR agent = '{MAIN}' AND NOT in_transcript)"""
_STORE_TRANSCRIPT_CALL = f"""{insert_into("calls", _TranscriptCall)} ON CONFLICT DO UPDATE SET
    in_transcript = 1,
    compacted = max(compacted, excluded.compacted),
    prefix = ifnull(prefix, excluded.prefix),
    request_id = ifnull(request_id, excluded.request_id),
    waiting = excluded.waiting,
    {_take(["day", "started", "copied"], where=_IS_ORIGINAL)},
    {_take(["duration", *_USAGE], where=_IS_LATER)},
    {_take(["session"], where=f"{_IS_ORIGINAL} OR session = '{NO_SESSION}'")},
    {_take(["agent"], where=f"{_IS_ORIGINAL} OR {_IS_OWNER}")}"""
_STORE_SESSION = f"""{insert_into("sessions", SessionFacts)} ON CONFLICT DO UPDATE SET
    project = ifnull(project, excluded.project),
    transcript = ifnull(excluded.transcript, transcript),
    permission_mode = ifnull(excluded.permission_mode, permission_mode),
    provider = ifnull(excluded.provider, provider),
    credential = ifnull(excluded.credential, credential)"""
_STORE_AGENT = f"""{insert_into("agents", AgentFacts)} ON CONFLICT DO UPDATE SET
    name = ifnull(excluded.name, name),
    parent = iif(ifnull(parent, '{MAIN}') = '{MAIN}', ifnull(excluded.parent, parent), parent)"""
_STORE_PLAN_USE = """INSERT OR REPLACE INTO plan_use (minute, five_hour, seven_day, five_hour_reset, seven_day_reset)
    VALUES (:minute, :five_hour, :seven_day, :five_hour_reset, :seven_day_reset)"""
_STORE_REPLY = "INSERT OR REPLACE INTO replies (server, asked, answered) VALUES (?, ?, ?)"
_MARK_STALE = """INSERT INTO stale (session, agent, since) VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET since = min(since, excluded.since)"""


@lru_cache(maxsize=64)
def _day_of_quarter_hour(quarter: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(quarter * _QUARTER_HOUR))


def day_of(moment: float) -> str:
    return _day_of_quarter_hour(moment // _QUARTER_HOUR)


def start_of_day(moment: float) -> float:
    return datetime.fromisoformat(day_of(moment)).timestamp()


class Observations:
    """Rows that are prepared apart from the ledger, perhaps in another process, and then stored together."""

    def __init__(self) -> None:
        self.sessions: list[SessionFacts] = []
        self.agents: list[AgentFacts] = []
        self._wire_calls: list[_WireCall] = []
        self._companion_calls: list[_CompanionCall] = []
        self._session_ends: list[tuple[str, float]] = []
        self._transcript_calls: list[tuple[object, ...]] = []
        self._plan_use: list[dict[str, object]] = []
        self._replies: list[tuple[str | None, str, str]] = []
        self._parts = NewParts()
        self._earliest: dict[tuple[str, str], float] = {}

    def add_from_the_wire(self, call: Exchange) -> None:
        row = _WireCall(**_sent_columns(call, self._parts), beta_change=call.beta_change)  # type: ignore[arg-type]
        self._wire_calls.append(row)
        self.sessions.append(SessionFacts(call.session, credential=call.credential))
        if call.agent != MAIN:
            self.agents.append(AgentFacts(call.session, call.agent, call.agent_name, call.parent))
        if call.plan_use:
            self.add_plan_use(call.plan_use, call.started)
        self._note_reply(call)
        self._note_start(call)

    def add_from_the_companion(self, call: Exchange) -> None:
        """It is merged with the other sources' row when its conversation is derived."""
        row = _CompanionCall(**_sent_columns(call, self._parts), refresh=int(call.refresh))  # type: ignore[arg-type]
        self._companion_calls.append(row)
        if call.request_class is None and call.usage.prompt:  # only a step shows who answered
            self._note_reply(call)
        self._note_start(call)

    def add_plan_use(self, use: PlanUse, seen: float) -> None:
        self._plan_use.append({"minute": seen // 60, **msgspec.structs.asdict(use)})

    def add_session_end(self, session: str, moment: float) -> None:
        self._session_ends.append((session, moment))

    def _note_reply(self, call: Exchange) -> None:
        if call.status < 300 and call.server and call.requested_model:
            self._replies.append((call.server, call.requested_model, call.model))

    @property
    def earliest_by_session(self) -> dict[str, float]:
        earliest: dict[str, float] = {}
        for (session, _), started in self._earliest.items():
            earliest[session] = min(started, earliest.get(session, started))
        return earliest

    def add_from_a_transcript(self, call: Exchange) -> None:
        row = _TranscriptCall(
            **_common_columns(call, self._parts),  # type: ignore[arg-type]
            compacted=int(call.compacted),
            copied=int(call.copied),
        )
        self._transcript_calls.append(values_of(row))
        self._note_start(call)

    def _note_start(self, call: Exchange) -> None:
        conversation = (call.session, call.agent)
        if call.started < self._earliest.get(conversation, float("inf")):
            self._earliest[conversation] = call.started

    def store(self, db: sqlite3.Connection) -> None:
        for row in self._wire_calls:
            is_new = db.execute(_STORE_WIRE_CALL, values_of(row)).rowcount
            if not is_new:  # the server has used this message id before
                db.execute(_STORE_WIRE_CALL, values_of(msgspec.structs.replace(row, message_id=None)))
        db.executemany(_STORE_TRANSCRIPT_CALL, self._transcript_calls)
        db.executemany(insert_into("calls", _CompanionCall), map(values_of, self._companion_calls))
        db.executemany("INSERT OR IGNORE INTO session_ends (session, time) VALUES (?, ?)", self._session_ends)
        self._parts.store(db)
        db.executemany(_STORE_SESSION, map(values_of, self.sessions))
        db.executemany(_STORE_AGENT, map(values_of, self.agents))
        db.executemany(_STORE_PLAN_USE, self._plan_use)
        db.executemany(_STORE_REPLY, self._replies)
        # New rows are marked here, in bulk. A trigger marks those that move.
        db.executemany(_MARK_STALE, ((*conversation, since) for conversation, since in self._earliest.items()))
