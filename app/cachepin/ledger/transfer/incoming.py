"""Merges records into the ledger, inside a transaction of the writer. The result does not depend on their order."""

import sqlite3
from dataclasses import dataclass

import msgspec

from cachepin.ledger import lookouts
from cachepin.ledger.columns import insert_into, select, values_of
from cachepin.ledger.days import day_of
from cachepin.ledger.merging import id_of_a_repeat
from cachepin.ledger.parts import StoredParts, key_of
from cachepin.ledger.sources import own_source
from cachepin.ledger.transfer.outgoing import FACT_TABLES
from cachepin.ledger.transfer.records import Agent, Call, Part, Record, Session, Source
from cachepin.messages.exchange import NO_SESSION
from cachepin.servers.server import recorded_server

_SAME_CALL_SECONDS = 3600
"""A transcript dates a call by the row before it."""
_COLUMNS = (*Call.__struct_fields__, "day", "source")
_VALUES = ", ".join("?" for _ in _COLUMNS)
_INSERT = f"INSERT INTO calls ({', '.join(_COLUMNS)}) VALUES ({_VALUES})"
_REPLACE = f"UPDATE calls SET meaning = 0, ({', '.join(_COLUMNS)}) = ({_VALUES}) WHERE id = ?"
_MARK_STALE = "INSERT OR REPLACE INTO stale (session, agent, since) VALUES (?, ?, 0)"
_STORE_SOURCE = f"""{insert_into("sources", Source)} ON CONFLICT DO UPDATE SET
    name = iif(excluded.exported >= exported, ifnull(excluded.name, name), ifnull(name, excluded.name)),
    exported = max(exported, excluded.exported)"""


class _Known(msgspec.Struct, gc=False):
    id: int
    source: str | None
    message_id: str | None
    request_id: str | None
    session: str
    agent: str
    started: float
    written: float
    status: int
    extra: int
    refresh: int
    said_prompt: int | None
    output: int | None
    on_wire: int
    by_companion: int
    in_transcript: int


_KNOWN = f"SELECT {', '.join(_Known.__struct_fields__)} FROM calls"
_CANDIDATES = f"""{_KNOWN} WHERE message_id IN (?, ?, ?)
    UNION ALL {_KNOWN} WHERE session = ? AND agent = ? AND started = ?"""


@dataclass
class Imported:
    new_calls: int = 0
    known_calls: int = 0
    sources: int = 0


class Merger:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.imported = Imported()
        self._db = db
        self._parts = StoredParts(db)
        self._own_source = own_source(db)
        self._source: Source | None = None
        self._is_later_word = False
        self._last_marked = ("", "")
        self._first = float("inf")
        self._last = 0.0

    def take(self, record: Record) -> None:
        """Raises ValueError for one that makes no sense."""
        match record:
            case Source():
                self._begin(record)
            case Part():
                query = "INSERT OR IGNORE INTO parts (id, content) VALUES (?, ?)"
                self._db.execute(query, (key_of(record.content), record.content))
            case Call():
                self._merge(record)
            case _:
                self._db.execute(_storing(type(record)), values_of(record))

    def finish(self) -> None:
        lookouts.tell_of_calls(self._db, self._first, self._last)
        lookouts.tell_of_resume_points(self._db)

    def _begin(self, source: Source) -> None:
        self._source = source
        self.imported.sources += 1
        self._is_later_word = False
        if source.id != self._own_source:
            query = "SELECT ifnull(max(exported), 0) FROM sources WHERE id = ?"
            (exported,) = self._db.execute(query, (source.id,)).fetchone()
            self._is_later_word = source.exported > exported
            self._db.execute(_STORE_SOURCE, values_of(source))

    def _merge(self, call: Call) -> None:
        if self._source is None:
            raise ValueError("a call has no source")
        source = None if self._source.id == self._own_source else self._source.id
        self._check(call)
        nameless = f"{NO_SESSION}-{self._source.id[:8]}"  # or every machine's would make up one conversation
        if call.session in (NO_SESSION, nameless):
            call.session = nameless if source else NO_SESSION

        ids = _ids_of(call)
        candidates = list(select(self._db, _Known, _CANDIDATES, (*ids, call.session, call.agent, call.started)))
        known = next((one for one in candidates if _is_the_same(one, call, ids)), None)
        taken = {one.message_id for one in candidates}
        free_id = next((one for one in ids if one not in taken), None)
        if known is None:
            self.imported.new_calls += 1
            call.message_id = free_id
            self._db.execute(_INSERT, (*values_of(call), day_of(call.started), source))
            self._mark_stale(call)
            return
        self.imported.known_calls += 1
        if self._outranks(call, source, known):
            call.message_id = known.message_id or free_id
            self._db.execute(_REPLACE, (*values_of(call), day_of(call.started), source, known.id))
            self._mark_stale(call)

    def _check(self, call: Call) -> None:
        """Reports would otherwise fail on it later."""
        if call.server is not None:
            recorded_server(call.server).listens_here_on(0)
        if call.prefix is not None:
            try:
                msgspec.convert(self._parts.load(call.prefix).parameters, dict[str, str])
            except (TypeError, OverflowError):
                raise ValueError("a part of a call's fingerprint is missing") from None

    def _outranks(self, call: Call, source: str | None, known: _Known) -> bool:
        """Whoever saw most of a call keeps it. Among equals that is this installation, or the one with the least id."""
        if source == known.source:
            return self._is_later_word
        if _seen(call) != _seen(known):
            return _seen(call) > _seen(known)
        return (source or "") < (known.source or "")

    def _mark_stale(self, call: Call) -> None:
        self._first = min(self._first, call.started)
        self._last = max(self._last, call.started)
        if (call.session, call.agent) != self._last_marked:
            self._last_marked = (call.session, call.agent)
            self._db.execute(_MARK_STALE, self._last_marked)


def _storing(kind: type[Record]) -> str:
    """What is known of a session or an agent is only ever added to."""
    insert = insert_into(FACT_TABLES[kind], kind)
    if kind not in (Session, Agent):
        return f"{insert} ON CONFLICT DO NOTHING"
    filling = ", ".join(f"{name} = ifnull({name}, excluded.{name})" for name in kind.__struct_fields__)
    return f"{insert} ON CONFLICT DO UPDATE SET {filling}"


def _ids_of(call: Call) -> tuple[str | None, ...]:
    """Those that it may be stored under. Where a server repeats its ids, only the first call keeps the plain one."""
    if call.message_id is None:
        return (None, None, None)
    plain, _, _ = call.message_id.partition("@")
    return (call.message_id, id_of_a_repeat(plain, call.written or call.started), plain)


def _is_the_same(known: _Known, call: Call, ids: tuple[str | None, ...]) -> bool:
    has_its_figures = known.said_prompt == call.said_prompt
    if known.message_id is None or call.message_id is None:
        place = (known.session, known.agent, known.started, known.status, known.extra, known.refresh)
        is_in_its_place = place == (call.session, call.agent, call.started, call.status, call.extra, call.refresh)
        return is_in_its_place and has_its_figures
    if known.message_id not in ids:
        return False
    if known.written and known.written == call.written:
        return True
    if known.request_id and call.request_id and known.request_id != call.request_id:
        return False
    if call.message_id.startswith("msg_") and known.request_id and call.request_id:
        return has_its_figures or known.session == call.session
    if known.written and call.written:
        return call.message_id.startswith("msg_") and has_its_figures and known.message_id == call.message_id
    return has_its_figures and known.session == call.session and abs(known.started - call.started) < _SAME_CALL_SECONDS


def _seen(call: Call | _Known) -> tuple[int, ...]:
    return (call.on_wire, call.by_companion, call.in_transcript, call.output or 0)
