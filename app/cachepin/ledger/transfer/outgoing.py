"""What the ledger has observed, as records."""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import msgspec

from cachepin.ledger.columns import select
from cachepin.ledger.coverage import covered_by
from cachepin.ledger.derive.sums import Sum
from cachepin.ledger.fingerprints import NewParts, StoredParts
from cachepin.ledger.logins import Logins
from cachepin.ledger.sources import SourceRow
from cachepin.ledger.transfer import records
from cachepin.ledger.transfer.extent import EVERYTHING, Extent, choose_sessions
from cachepin.ledger.transfer.records import Call, Covered, Part, Record, Source
from cachepin.messages.caller import AUXILIARY
from cachepin.messages.exchange import PAID_KEY, SUBSCRIPTION, SessionFacts
from cachepin.messages.fingerprint import Fingerprint
from cachepin.servers.server import Answers, Billing

FACT_TABLES: dict[type[Record], str] = {
    records.Session: "sessions",
    records.Agent: "agents",
    records.SessionEnd: "session_ends",
    records.Compaction: "compactions",
    records.ResumePoint: "resume_points",
    records.Total: "running_totals",
}
_CALLS = """SELECT * FROM calls INDEXED BY calls_by_agent WHERE source IS :source AND started >= :since
    AND started < :until ORDER BY session, agent, started"""
_UNLISTED = "SELECT * FROM main.sums WHERE unlisted AND source IS :source AND first >= :since AND first < :until"
_RESUME_POINTS = """SELECT row, message_id, resume_points.written, session, started
    FROM resume_points CROSS JOIN calls USING (message_id)"""
_LOGINS = {Billing.BY_THE_TOKEN: PAID_KEY, Billing.BY_SUBSCRIPTION: SUBSCRIPTION}
_MOST_REMEMBERED_PARTS = 100_000
"""A part that was forgotten is written again, which does no harm."""
Edit = Callable[[Fingerprint], Fingerprint]


class Outgoing:
    def __init__(self, db: sqlite3.Connection, extent: Extent, edit: Edit) -> None:
        self._db = db
        self._extent = extent
        self._edit = edit
        self._chosen = None if extent == EVERYTHING else choose_sessions(db, extent)

    def all_records(self, sources: Mapping[str | None, SourceRow]) -> Iterator[Record]:
        yield from self._sessions()
        for kind in (records.Agent, records.SessionEnd, records.Compaction, records.Total):
            yield from filter(self._is_wanted, select(self._db, kind, f"SELECT * FROM {FACT_TABLES[kind]}"))
        yield from self._resume_points()
        for source, row in sources.items():
            calls = self._calls(source)
            first_call = list(islice(calls, 1))
            if first_call or source is None or self._extent.sessions is None:
                exported = time.time() if source is None else row.exported
                yield Source(row.id, row.alias or row.name, exported, 1 if row.alias or row.is_named else 0)
                yield from self._coverage(source)
                yield from _with_parts(self._db, chain(first_call, calls), self._edit)

    def _is_wanted(self, record: Any) -> bool:
        if self._chosen is None:
            return True
        if isinstance(record, records.Total):
            return record.session in self._chosen.with_totals
        is_in_the_period = not hasattr(record, "time") or self._extent.holds(record.time)
        return record.session in self._chosen.with_calls and is_in_the_period

    def _sessions(self) -> Iterator[records.Session]:
        """What tells our login, such as a subscription's limits, stays here. So it is filled in."""
        logins = Logins(self._db)
        for facts in filter(self._is_wanted, select(self._db, SessionFacts, "SELECT * FROM sessions")):
            billing = logins.billing_of(facts, None) if facts.transcript and not facts.credential else None
            facts.credential = _LOGINS[billing] if billing else facts.credential
            yield msgspec.convert(facts, records.Session, from_attributes=True)

    def _resume_points(self) -> Iterator[records.ResumePoint]:
        if self._chosen is None:
            yield from select(self._db, records.ResumePoint, "SELECT * FROM resume_points")
            return
        for row, message_id, written, session, started in self._db.execute(_RESUME_POINTS):
            if session in self._chosen.with_calls and self._extent.holds(started):
                yield records.ResumePoint(row, message_id, written)

    def _coverage(self, source: str | None) -> Iterator[Covered]:
        extent = self._extent
        for stretch in covered_by(self._db, source):
            is_partial = stretch.is_partial or extent.sessions is not None
            covered = Covered(
                max(stretch.since, extent.since), min(stretch.until, extent.until), 1 if is_partial else 0
            )
            if covered.since < covered.until:
                yield covered

    def _calls(self, source: str | None) -> Iterator[Call]:
        wanted = {"source": source, "since": self._extent.since, "until": self._extent.until}
        yield from filter(self._is_wanted, select(self._db, Call, _CALLS, wanted))
        if self._chosen:
            without_totals = self._chosen.with_calls - self._chosen.with_totals
            at_one_moment = Counter[tuple[str, float]]()
            for one in select(self._db, Sum, _UNLISTED, wanted):
                if one.session in without_totals and (one.measured or one.output):
                    at_one_moment[one.session, one.first] += 1
                    yield _as_a_call(one, at_one_moment[one.session, one.first])


def _as_a_call(unlisted: Sum, number: int) -> Call:
    """Its tokens count, but it is no request. Where the running total arrives later, that shows so much less."""
    return Call(
        session=unlisted.session,
        agent=unlisted.agent,
        started=unlisted.first,
        written=unlisted.first,
        message_id=f"unlisted-{unlisted.session}-{unlisted.first}-{number}",
        model=unlisted.model,
        extra=1,
        request_class=AUXILIARY,
        branch=unlisted.branch,
        kind=Answers(unlisted.kind) if unlisted.kind else None,
        server=unlisted.server,
        named_server=unlisted.named_server,
        stated=1 if unlisted.stated else 0,
        fast=1 if unlisted.fast else 0,
        us_only=1 if unlisted.us_only else 0,
        said_prompt=unlisted.tier + 1,  # which decides its rates
        said_input=unlisted.input or 0,
        said_read=unlisted.read or 0,
        said_creation=unlisted.creation or 0,
        creation_1h=unlisted.creation_1h,
        output=unlisted.output or 0,
        web_searches=unlisted.web_searches,
    )


def _with_parts(db: sqlite3.Connection, calls: Iterable[Call], edit: Edit) -> Iterator[Record]:
    stored = StoredParts(db)
    parts = NewParts()
    written: set[int] = set()
    for call in calls:
        if call.prefix:
            call.prefix = parts.add(edit(stored.load(call.prefix)))
        if len(written) > _MOST_REMEMBERED_PARTS:
            written.clear()
        for key, content in parts.take().items():
            if key not in written:
                written.add(key)
                yield Part(content)
        yield call
