"""Stores exchanges, inside a transaction of the writer. A call that both sources hold is one row."""

import sqlite3
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from msgspec.structs import astuple

from cachepin.ledger.parts import NewParts
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import NO_SESSION, AgentFacts, Exchange, SessionFacts
from cachepin.messages.usage import Usage

_EITHER = ("session", "agent", "started", "duration", "model", "requested_model", "client")
_WIRE = ("status", "request_class", "first_token", "kind", "server", "local", "beta_change")
_TRANSCRIPT = ("compacted", "copied")
_USAGE = Usage.__struct_fields__
_of_wire, _of_either = attrgetter(*_EITHER, *_WIRE), attrgetter(*_EITHER)


def _insert(source: str, own: Sequence[str]) -> str:
    columns = ("message_id", "day", "prefix", *_EITHER, *own, *_USAGE)
    return f"INSERT INTO calls ({source}, {', '.join(columns)}) VALUES (1{', ?' * len(columns)})"


def _taking(columns: Iterable[str], where: str) -> str:
    return ", ".join(f"{name} = iif({where}, excluded.{name}, {name})" for name in columns)


_WIRE_WINS = f"""{_insert("on_wire", _WIRE)} ON CONFLICT DO UPDATE SET on_wire = 1,
    {_taking(("day", *_EITHER[2:], *_WIRE, *_USAGE), "1")}, {_taking(["prefix"], "excluded.prefix NOT NULL")},
    {_taking(["session"], f"excluded.session != '{NO_SESSION}'")}, {_taking(["agent"], f"excluded.agent != '{MAIN}'")}
    WHERE NOT on_wire"""
# A transcript knows the subagents that old clients do not name on the wire. Of two transcripts, the original wins.
_IS_ORIGINAL = "NOT on_wire AND copied AND NOT excluded.copied"
_IS_LATER = f"""{_IS_ORIGINAL} OR NOT on_wire AND
    (session = excluded.session AND copied = excluded.copied OR excluded.output > output)"""
# Side agents repeat the main conversation's rows in files of their own.
_IS_OWNER = f"""NOT excluded.copied AND session = excluded.session AND
    (excluded.agent = '{MAIN}' AND in_transcript OR agent = '{MAIN}' AND NOT in_transcript)"""
_TRANSCRIPT_ADDS = f"""{_insert("in_transcript", _TRANSCRIPT)} ON CONFLICT DO UPDATE SET in_transcript = 1,
    compacted = max(compacted, excluded.compacted), prefix = ifnull(prefix, excluded.prefix),
    {_taking(("day", "started", "copied"), _IS_ORIGINAL)}, {_taking(("duration", *_USAGE), _IS_LATER)},
    {_taking(["session"], f"{_IS_ORIGINAL} OR session = '{NO_SESSION}'")},
    {_taking(["agent"], f"{_IS_ORIGINAL} OR {_IS_OWNER}")}"""


@lru_cache(maxsize=64)
def _day_of_quarter_hour(quarter: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(quarter * 900))


def day_of(moment: float) -> str:
    return _day_of_quarter_hour(moment // 900)


def store_wire_calls(db: sqlite3.Connection, calls: Sequence[Exchange]) -> None:
    parts = NewParts()
    for call in calls:
        row = (day_of(call.started), call.prefix and parts.add(call.prefix), *_of_wire(call), *astuple(call.usage))
        if not db.execute(_WIRE_WINS, (call.message_id, *row)).rowcount:
            db.execute(_WIRE_WINS, (None, *row))
        if use := call.plan_use:
            db.execute("INSERT OR REPLACE INTO plan_use VALUES (?, ?, ?, ?, ?)", (call.started // 60, *astuple(use)))
    named = (AgentFacts(one.session, one.agent, one.agent_name, one.parent) for one in calls if one.agent != MAIN)
    logins = {call.session: call.credential for call in calls}
    parts.store(db)
    _store_facts(db, [SessionFacts(session, credential=login) for session, login in logins.items()], named)
    _mark_stale(db, _earliest(calls))


class TranscriptRows:
    """Prepared apart from the ledger, perhaps in another process."""

    def __init__(self) -> None:
        self._calls: list[tuple[object, ...]] = []
        self._parts = NewParts()
        self._sessions: list[SessionFacts] = []
        self._agents: list[AgentFacts] = []
        self._stale: list[tuple[str, str, float]] = []

    def add(self, calls: Sequence[Exchange], sessions: Iterable[SessionFacts], agents: Iterable[AgentFacts]) -> None:
        for call in calls:
            keys = (call.message_id, day_of(call.started), call.prefix and self._parts.add(call.prefix))
            *counts, fast, us_only = astuple(call.usage)  # sqlite3 binds a bool far more slowly than an int
            self._calls.append((*keys, *_of_either(call), +call.compacted, +call.copied, *counts, +fast, +us_only))
        self._sessions += sessions
        self._agents += agents
        self._stale += _earliest(calls)

    def store(self, db: sqlite3.Connection) -> None:
        db.executemany(_TRANSCRIPT_ADDS, self._calls)
        self._parts.store(db)
        _store_facts(db, self._sessions, self._agents)
        _mark_stale(db, self._stale)


def _store_facts(db: sqlite3.Connection, sessions: Iterable[SessionFacts], agents: Iterable[AgentFacts]) -> None:
    latest = ("transcript", "permission_mode", "provider", "credential")
    db.executemany(
        f"""INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        project = ifnull(project, excluded.project), {", ".join(f"{x} = ifnull(excluded.{x}, {x})" for x in latest)}""",
        map(astuple, sessions),
    )
    db.executemany(
        f"""INSERT INTO agents VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET name = ifnull(excluded.name, name),
        parent = iif(ifnull(parent, '{MAIN}') = '{MAIN}', ifnull(excluded.parent, parent), parent)""",
        map(astuple, agents),
    )


def _earliest(calls: Sequence[Exchange]) -> list[tuple[str, str, float]]:
    latest_first = sorted(calls, key=attrgetter("started"), reverse=True)
    return [
        (*thread, since) for thread, since in {(one.session, one.agent): one.started for one in latest_first}.items()
    ]


def _mark_stale(db: sqlite3.Connection, conversations: Iterable[tuple[str, str, float]]) -> None:
    """New rows are marked here, in bulk. A trigger marks those that move."""
    marking = "INSERT INTO stale VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET since = min(since, excluded.since)"
    db.executemany(marking, conversations)
