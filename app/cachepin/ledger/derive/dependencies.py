"""A call's cause may rest on other conversations. It is derived again when calls that it would have seen turn up."""

import sqlite3

from cachepin.messages.models import ONE_HOUR

LONGEST_LIFE_SECONDS = 86400
"""Another server names no lifetime. After a day it has probably been restarted, or has run out of room."""
_MARK_STALE = """INSERT INTO stale (session, agent, since) SELECT session, agent, started FROM lookouts WHERE {}
    ON CONFLICT DO UPDATE SET since = min(since, excluded.since)"""
# Two ranges, each within an index: calls soon after the new ones, and calls that go on from one of them much later.
_SOON_AFTER = _MARK_STALE.format(f"started BETWEEN :first AND :last + {LONGEST_LIFE_SECONDS} AND +oldest <= :last")
_GOING_ON = _MARK_STALE.format(f"oldest BETWEEN :first - {ONE_HOUR} AND :last AND +started > :first")
_ROW_IS_FOUND = _MARK_STALE.format(
    "missing_row NOT NULL AND EXISTS (SELECT 1 FROM resume_points WHERE row = missing_row)"
)


def look_out(db: sqlite3.Connection, call: int, oldest: float, missing_row: str | None = None) -> None:
    db.execute(
        """INSERT INTO lookouts (id, session, agent, started, oldest, missing_row)
        SELECT id, session, agent, started, :oldest, :row FROM calls WHERE id = :id
        ON CONFLICT DO UPDATE SET oldest = min(oldest, :oldest), missing_row = ifnull(missing_row, :row)""",
        {"id": call, "oldest": oldest, "row": missing_row},
    )


def forget(db: sqlite3.Connection, session: str, agent: str, since: float) -> None:
    query = """DELETE FROM lookouts WHERE id IN
        (SELECT id FROM calls WHERE session = ? AND agent = ? AND started >= ?)"""
    db.execute(query, (session, agent, since))


def tell_of_calls(db: sqlite3.Connection, first: float, last: float) -> None:
    for query in (_SOON_AFTER, _GOING_ON):
        db.execute(query, {"first": first, "last": last})


def tell_of_resume_points(db: sqlite3.Connection) -> None:
    db.execute(_ROW_IS_FOUND)
