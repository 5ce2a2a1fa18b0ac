"""Merges records into the ledger, inside a transaction of the writer. The figures do not depend on their order."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import starmap
from urllib.parse import urlsplit

import msgspec

from cachepin.ledger.columns import insert_into, select, values_of
from cachepin.ledger.days import day_of
from cachepin.ledger.derive import dependencies
from cachepin.ledger.derive.unlisted import store_running_total
from cachepin.ledger.fingerprints import StoredParts, key_of
from cachepin.ledger.repeated_ids import id_of_a_repeat
from cachepin.ledger.sources import own_source
from cachepin.ledger.transfer.outgoing import FACT_TABLES
from cachepin.ledger.transfer.records import HIDDEN_AGENT, Agent, Call, Covered, Part, Record, Session, Source, Total
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import NO_SESSION
from cachepin.messages.running_total import RunningTotal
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
    is_named = iif(excluded.name NOT NULL AND (excluded.exported >= exported OR name IS NULL),
        excluded.is_named, is_named),
    exported = max(exported, excluded.exported)"""


class _Known(msgspec.Struct, gc=False):
    id: int
    source: str | None
    message_id: str | None
    request_id: str | None
    companion_id: str | None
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
    branch: str


_KNOWN = f"SELECT {', '.join(_Known.__struct_fields__)} FROM calls"
_CANDIDATES = f"""{_KNOWN} WHERE companion_id = ?
    UNION ALL {_KNOWN} WHERE message_id IN (?, ?, ?)
    UNION ALL {_KNOWN} WHERE session = ? AND agent = ? AND started = ?
    UNION ALL {_KNOWN} WHERE id IN (SELECT value FROM json_each(?))"""


@dataclass
class Imported:
    new_calls: int = 0
    known_calls: int = 0
    sources: set[str] = field(default_factory=set)
    """Their ids."""


class Merger:
    def __init__(self, db: sqlite3.Connection, imported: Imported) -> None:
        """For one file. It adds to `imported`."""
        self.imported = imported
        self._db = db
        self._parts = StoredParts(db)
        self._own_source = own_source(db)
        self._source: Source | None = None
        self._is_later_word = False
        self._last_marked = ("", "")
        self._new_run: tuple[str, float] | None = None
        self._session: str | None = None
        self._ids_by_start: dict[float, list[int]] = {}
        """Of that session's calls, as they were before this source's."""
        self._agent_names: dict[tuple[str, str], str] = {}
        """A file without names gives an agent another id. By session and id: the id that the agent has here."""
        self._first = float("inf")
        self._last = 0.0

    @property
    def _is_our_own(self) -> bool:
        return self._source is not None and self._source.id == self._own_source

    def take(self, record: Record) -> None:
        """Raises ValueError for one that makes no sense."""
        match record:
            case Source():
                self._begin(record)
            case Part() | Covered() if self._is_our_own:
                pass
            case Covered() if self._source:
                self._db.execute(
                    "INSERT OR IGNORE INTO coverage VALUES (?, ?, ?, ?)", (self._source.id, *values_of(record))
                )
            case Covered():
                raise ValueError("a stretch of time has no source")
            case Part():
                query = "INSERT OR IGNORE INTO parts (id, content) VALUES (?, ?)"
                self._db.execute(query, (key_of(record.content), record.content))
            case Total():
                self._merge_total(record)
            case Call():
                self._merge(record)
            case _:
                self._db.execute(_storing(type(record)), values_of(record))

    def finish(self) -> None:
        for (session, old), new in self._agent_names.items():
            self._rename_agent(session, old, new)
        dependencies.tell_of_calls(self._db, self._first, self._last)
        dependencies.tell_of_resume_points(self._db)

    def _rename_agent(self, session: str, old: str, new: str) -> None:
        names = {"session": session, "old": old, "new": new}
        self._db.execute("UPDATE calls SET agent = :new WHERE session = :session AND agent = :old", names)
        self._db.execute("UPDATE agents SET parent = :new WHERE session = :session AND parent = :old", names)
        for table in ("agents", "compactions"):
            self._db.execute(
                f"UPDATE OR IGNORE {table} SET agent = :new WHERE session = :session AND agent = :old", names
            )
            self._db.execute(f"DELETE FROM {table} WHERE session = :session AND agent = :old", names)

    def _begin(self, source: Source) -> None:
        self._source = source
        self._session = None
        self.imported.sources.add(source.id)
        self._is_later_word = False
        if source.id != self._own_source:
            query = "SELECT ifnull(max(exported), 0) FROM sources WHERE id = ?"
            (exported,) = self._db.execute(query, (source.id,)).fetchone()
            self._is_later_word = source.exported > exported
            self._db.execute(_STORE_SOURCE, values_of(source))

    def _merge_total(self, total: Total) -> None:
        """All of a run's totals come from one place, since a file without names calls their models otherwise."""
        run = (total.session, total.written)
        of_the_run = "session = ? AND written = ?"
        self._db.execute(f"DELETE FROM running_totals WHERE {of_the_run} AND seconds < ?", (*run, total.seconds))
        known = list(select(self._db, RunningTotal, f"SELECT * FROM running_totals WHERE {of_the_run}", run))
        if not known or run == self._new_run:
            self._new_run = run
            store_running_total(self._db, RunningTotal(*values_of(total)))
            return
        for one in known:
            if one.next_run is None and total.next_run is not None:
                store_running_total(self._db, msgspec.structs.replace(one, next_run=total.next_run))

    def _merge(self, call: Call) -> None:
        if self._source is None:
            raise ValueError("a call has no source")
        source = None if self._is_our_own else self._source.id
        if self._is_our_own:
            call.prefix = None  # its keyed hashes would differ from the plain ones of every call around it
        self._check(call)
        nameless = f"{NO_SESSION}-{self._source.id[:8]}"  # or every machine's would make up one conversation
        if call.session in (NO_SESSION, nameless):
            call.session = nameless if source else NO_SESSION

        ids = _ids_of(call)
        wanted = (call.companion_id, *ids, call.session, call.agent, call.started, str(self._begun_with(call)))
        candidates = list(starmap(_Known, self._db.execute(_CANDIDATES, wanted)))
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
        self._match_agents(call, known)
        if self._outranks(call, source, known):
            call.message_id = known.message_id or free_id
            call.companion_id = call.companion_id or known.companion_id
            call.branch = call.branch or known.branch
            self._db.execute(_REPLACE, (*values_of(call), day_of(call.started), source, known.id))
            self._mark_stale(call)
        elif call.branch and not known.branch and source is not None:
            self._db.execute("UPDATE calls SET branch = ? WHERE id = ?", (call.branch, known.id))
            self._mark_stale(call)

    def _begun_with(self, call: Call) -> list[int]:
        """The calls of its session that began at the same moment, under whichever agent's id."""
        if call.session != self._session:
            self._session = call.session
            self._ids_by_start = defaultdict(list)
            for number, started in self._db.execute("SELECT id, started FROM calls WHERE session = ?", (call.session,)):
                self._ids_by_start[started].append(number)
        return self._ids_by_start.get(call.started, [])

    def _match_agents(self, call: Call, known: _Known) -> None:
        """An agent's real id outranks a hidden one."""
        if known.session != call.session or not _may_be_one_agent(known.agent, call.agent):
            return
        if HIDDEN_AGENT.fullmatch(call.agent):
            self._agent_names[call.session, call.agent] = known.agent
            call.agent = known.agent
        else:
            self._agent_names[call.session, known.agent] = call.agent

    def _check(self, call: Call) -> None:
        """Reports would otherwise fail on it later."""
        for address in filter(None, (call.server, call.named_server)):
            _ = urlsplit(recorded_server(address).url).port
        if call.prefix is not None:
            try:
                msgspec.convert(self._parts.load(call.prefix).parameters, dict[str, str])
            except (TypeError, OverflowError):
                raise ValueError("a part of a call's fingerprint is missing") from None

    def _outranks(self, call: Call, source: str | None, known: _Known) -> bool:
        """Whoever saw most of a call keeps it, and among equals the first. Our own export tells us nothing new."""
        if source is None:
            return False
        if source == known.source:
            return self._is_later_word
        return _seen(call) > _seen(known)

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
    if call.companion_id is not None and known.companion_id is not None:
        return call.companion_id == known.companion_id
    has_its_figures = known.said_prompt == call.said_prompt
    if known.message_id is None or call.message_id is None:
        place = (known.session, known.started, known.status, known.extra, known.refresh)
        is_in_its_place = place == (call.session, call.started, call.status, call.extra, call.refresh)
        has_its_agent = known.agent == call.agent or _may_be_one_agent(known.agent, call.agent)
        return is_in_its_place and has_its_agent and has_its_figures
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


def _may_be_one_agent(one: str, other: str) -> bool:
    """Of two ids that differ."""
    return one != other and MAIN not in (one, other) and any(map(HIDDEN_AGENT.fullmatch, (one, other)))


def _seen(call: Call | _Known) -> tuple[int, ...]:
    return (call.on_wire, call.by_companion, call.in_transcript, call.output or 0)
