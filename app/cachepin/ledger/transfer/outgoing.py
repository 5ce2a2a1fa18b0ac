"""All that the ledger has observed, as records."""

import sqlite3
import time
from collections.abc import Callable, Container, Iterable, Iterator

from cachepin.ledger.columns import select
from cachepin.ledger.fingerprints import NewParts, StoredParts
from cachepin.ledger.sources import own_name, own_source
from cachepin.ledger.transfer import records
from cachepin.ledger.transfer.records import Call, Part, Record, Source
from cachepin.messages.fingerprint import Fingerprint

FACT_TABLES: dict[type[Record], str] = {
    records.Session: "sessions",
    records.Agent: "agents",
    records.SessionEnd: "session_ends",
    records.Compaction: "compactions",
    records.ResumePoint: "resume_points",
    records.Total: "running_totals",
}
_CALLS = "SELECT * FROM calls INDEXED BY calls_by_agent WHERE source IS ? ORDER BY session, agent, started"
_MOST_REMEMBERED_PARTS = 100_000
"""A part that was forgotten is written again, which does no harm."""
Edit = Callable[[Fingerprint], Fingerprint]


def all_records(db: sqlite3.Connection, edit: Edit, sessions: Container[str] | None) -> Iterator[Record]:
    def is_wanted(record: Record) -> bool:
        return sessions is None or not hasattr(record, "session") or record.session in sessions

    for kind, table in FACT_TABLES.items():
        yield from filter(is_wanted, select(db, kind, f"SELECT * FROM {table}"))
    yield Source(own_source(db), own_name(), time.time())
    yield from _with_parts(db, filter(is_wanted, select(db, Call, _CALLS, (None,))), edit)
    for source in list(select(db, Source, "SELECT * FROM sources")):
        yield source
        yield from _with_parts(db, filter(is_wanted, select(db, Call, _CALLS, (source.id,))), edit)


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
