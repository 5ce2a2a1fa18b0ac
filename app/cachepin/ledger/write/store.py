"""Stores what the sources have seen, inside a transaction of the writer."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cachepin.config.origins import origin_of
from cachepin.config.repositories import repository_of
from cachepin.ledger.columns import insert_into, values_of
from cachepin.ledger.derive import dependencies, unlisted
from cachepin.ledger.fingerprints import NewParts
from cachepin.ledger.listings import store_listings
from cachepin.ledger.plan_use import PlanReading, store_plan_readings
from cachepin.ledger.write.call_rows import CompanionRow, WireRow, companion_row, extras_of, transcript_row, wire_row
from cachepin.ledger.write.merge_by_id import store_transcript_calls, store_wire_calls
from cachepin.messages.caller import MAIN
from cachepin.messages.choices import Choice
from cachepin.messages.exchange import AgentFacts, Compaction, Exchange, SessionFacts, SubscriptionUse
from cachepin.messages.failures import Failure
from cachepin.messages.listing import Listing, Use, used_by_calling
from cachepin.messages.running_total import RunningTotal
from cachepin.transcripts.transcript import Reading

_STORE_SESSION = f"""{insert_into("sessions", SessionFacts)} ON CONFLICT DO UPDATE SET
    project = ifnull(project, excluded.project),
    repository = iif(ifnull(project = excluded.project, TRUE), ifnull(repository, excluded.repository), repository),
    origin = iif(ifnull(project = excluded.project, TRUE), ifnull(origin, excluded.origin), origin),
    transcript = ifnull(excluded.transcript, transcript),
    permission_mode = ifnull(excluded.permission_mode, permission_mode),
    provider = ifnull(excluded.provider, provider),
    credential = ifnull(excluded.credential, credential)"""
_STORE_AGENT = f"""{insert_into("agents", AgentFacts)} ON CONFLICT DO UPDATE SET
    name = ifnull(excluded.name, name),
    parent = iif(ifnull(parent, '{MAIN}') = '{MAIN}', ifnull(excluded.parent, parent), parent)"""
_STORE_COMPACTION = f"{insert_into('compactions', Compaction)} ON CONFLICT DO NOTHING"
_STORE_FAILURE = f"{insert_into('api_errors', Failure)} ON CONFLICT DO NOTHING"
_STORE_CHOICE = f"{insert_into('choices', Choice)} ON CONFLICT DO NOTHING"
_STORE_USE = f"{insert_into('uses', Use)} ON CONFLICT DO UPDATE SET time = max(time, excluded.time)"
_STORE_COMPANION_CALL = f"{insert_into('calls', CompanionRow)} ON CONFLICT DO NOTHING"
_STORE_REPLY = "INSERT OR REPLACE INTO replies (server, asked, answered) VALUES (?, ?, ?)"
_STORE_RESUME_POINT = "INSERT OR REPLACE INTO resume_points (row, message_id, written) VALUES (?, ?, ?)"
_MARK_STALE = """INSERT INTO stale (session, agent, since) VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET since = min(since, excluded.since)"""


@dataclass
class _Span:
    """Of one conversation's new calls."""

    first: float
    last: float


def _joined(spans: Iterable[_Span]) -> list[_Span]:
    """Conversations that ran side by side would each look through the same stretch of time."""
    joined: list[_Span] = []
    for span in sorted(spans, key=lambda span: span.first):
        if joined and span.first <= joined[-1].last:
            joined[-1].last = max(joined[-1].last, span.last)
        else:
            joined.append(_Span(span.first, span.last))
    return joined


class Observations:
    """Rows that are prepared apart from the ledger, perhaps in another process, and then stored together."""

    def __init__(self) -> None:
        self.sessions: list[SessionFacts] = []
        self.agents: list[AgentFacts] = []
        self.listings: list[Listing] = []
        """The companion's."""
        self.uses: list[Use] = []
        """Beyond the tools that the calls name."""
        self._transcript_listings: list[Listing] = []
        self._tool_uses: dict[tuple[str, str], float] = {}
        self._wire_calls: list[WireRow] = []
        self._companion_calls: list[CompanionRow] = []
        self._transcript_calls: list[tuple[object, ...]] = []
        self._session_ends: list[tuple[str, float]] = []
        self._compactions: list[Compaction] = []
        self._resume_points: list[tuple[str, str, float]] = []
        self._choices: list[Choice] = []
        self._failures: list[Failure] = []
        self._running_totals: list[RunningTotal] = []
        self._plan_use: list[PlanReading] = []
        self._replies: list[tuple[str | None, str, str]] = []
        self._parts = NewParts()
        self._spans: dict[tuple[str, str], _Span] = {}

    def add_from_the_wire(self, call: Exchange) -> None:
        self._wire_calls.append(wire_row(call, self._parts))
        self._wire_calls += [wire_row(extra, self._parts, extra=True) for extra in extras_of(call)]
        self.sessions.append(SessionFacts(call.session, credential=call.credential))
        if call.agent != MAIN:
            self.agents.append(AgentFacts(call.session, call.agent, call.agent_name, call.parent))
        if call.plan_use:
            self._plan_use.append(PlanReading(call.plan_use, call.started, call.session, call.account))
        self._note_reply(call)
        self._note_tools(call)
        self._note_start(call)

    def add_from_the_companion(self, call: Exchange) -> None:
        """It is merged with the other sources' row when its conversation is derived."""
        self._companion_calls.append(companion_row(call, self._parts))
        if call.request_class is None and call.usage.prompt:  # only a step shows who answered
            self._note_reply(call)
        self._note_tools(call)
        self._note_start(call)

    def add_from_a_transcript(self, call: Exchange) -> None:
        self._transcript_calls.append(values_of(transcript_row(call, self._parts)))
        if call.usage.extras:
            rows = [transcript_row(extra, self._parts, extra=True) for extra in extras_of(call)]
            self._transcript_calls += map(values_of, rows)
        self._note_tools(call)
        self._note_start(call)

    def add_reading(self, reading: Reading) -> None:
        for call in reading.calls:
            self.add_from_a_transcript(call)
        for facts in reading.sessions.values():
            facts.repository = repository_of(facts.project) if facts.project else None
            facts.origin = origin_of(facts.repository) if facts.repository else None
            self.sessions.append(facts)
        self.agents += reading.agents
        self._compactions += reading.compactions
        self._choices += reading.choices
        self._failures += reading.failures
        self._transcript_listings += reading.listings
        self.uses += reading.skill_uses
        self._running_totals += reading.running_totals
        self._resume_points += [(row, link.message_id or "", link.written) for row, link in reading.resume_points]

    def add_plan_use(self, use: SubscriptionUse, seen: float, session: str | None = None) -> None:
        self._plan_use.append(PlanReading(use, seen, session or ""))

    def add_session_end(self, session: str, moment: float) -> None:
        self._session_ends.append((session, moment))

    def _note_reply(self, call: Exchange) -> None:
        if call.status < 300 and call.server and call.requested_model:
            self._replies.append((call.server, call.requested_model, call.model))

    def _note_tools(self, call: Exchange) -> None:
        for tool in call.tools:
            if call.started > self._tool_uses.get((call.session, tool), 0):
                self._tool_uses[call.session, tool] = call.started

    def _uses_of_tools(self) -> Iterator[Use]:
        for (session, tool), time in self._tool_uses.items():
            for kind, name in used_by_calling(tool):
                yield Use(session, kind, name, time)

    def _note_start(self, call: Exchange) -> None:
        span = self._spans.get((call.session, call.agent))
        if span is None:
            self._spans[call.session, call.agent] = _Span(call.started, call.started)
        elif call.started > span.last:
            span.last = call.started
        elif call.started < span.first:
            span.first = call.started

    @property
    def earliest_by_session(self) -> dict[str, float]:
        earliest: dict[str, float] = {}
        for (session, _), span in self._spans.items():
            earliest[session] = min(span.first, earliest.get(session, span.first))
        return earliest

    def store(self, db: sqlite3.Connection) -> None:
        store_wire_calls(db, self._wire_calls)
        store_transcript_calls(db, self._transcript_calls)
        db.executemany(_STORE_COMPANION_CALL, map(values_of, self._companion_calls))
        db.executemany("INSERT OR IGNORE INTO session_ends (session, time) VALUES (?, ?)", self._session_ends)
        self._parts.store(db)
        db.executemany(_STORE_SESSION, map(values_of, self.sessions))
        db.executemany(_STORE_AGENT, map(values_of, self.agents))
        db.executemany(_STORE_COMPACTION, map(values_of, self._compactions))
        db.executemany(_STORE_RESUME_POINT, self._resume_points)
        db.executemany(_STORE_CHOICE, map(values_of, self._choices))
        db.executemany(_STORE_FAILURE, map(values_of, self._failures))
        store_listings(db, self.listings, by_companion=True)
        store_listings(db, self._transcript_listings, by_companion=False)
        db.executemany(_STORE_USE, map(values_of, [*self.uses, *self._uses_of_tools()]))
        store_plan_readings(db, self._plan_use)
        for total in self._running_totals:
            unlisted.store_running_total(db, total)
        db.executemany(_STORE_REPLY, self._replies)
        # New rows are marked here, in bulk. A trigger marks those that move.
        db.executemany(_MARK_STALE, [(*conversation, span.first) for conversation, span in self._spans.items()])
        for span in _joined(self._spans.values()):
            dependencies.tell_of_calls(db, span.first, span.last)
        if self._resume_points:
            dependencies.tell_of_resume_points(db)
