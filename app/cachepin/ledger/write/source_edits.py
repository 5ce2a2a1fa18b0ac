"""Renames or removes an imported source, inside a transaction of the writer."""

import sqlite3

_ITS_SESSIONS = "CREATE TEMP TABLE touched AS SELECT DISTINCT session, agent FROM calls WHERE source = ?"
# Its word on a call may have replaced ours.
_TAKE_BACK = """UPDATE calls SET source = NULL, prefix = NULL WHERE source = :source AND in_transcript
    AND session IN (SELECT session FROM sessions WHERE transcript NOT NULL)"""
_OF_ITS_CALLS = {
    "rebuilds": "id IN (SELECT id FROM calls WHERE source = :source)",
    "lookouts": "id IN (SELECT id FROM calls WHERE source = :source)",
    "holders": "call IN (SELECT id FROM calls WHERE source = :source)",
    "resume_points": "message_id IN (SELECT message_id FROM calls WHERE source = :source)",
    "calls": "source = :source",
    "sums": "source = :source",
    "coverage": "source = :source",
    "sources": "id = :source",
}
_OF_A_SESSION = ("sessions", "agents", "session_ends", "compactions", "running_totals", "stale")
_LEFT_WITHOUT_CALLS = (
    "SELECT session FROM touched WHERE NOT EXISTS (SELECT 1 FROM calls WHERE session = touched.session)"
)


def rename_source(db: sqlite3.Connection, source: str, name: str) -> None:
    db.execute("UPDATE sources SET alias = ? WHERE id = ?", (name, source))


def remove_source(db: sqlite3.Connection, source: str) -> int:
    """Returns how many calls went with it."""
    db.execute(_ITS_SESSIONS, (source,))
    db.execute("INSERT OR REPLACE INTO stale (session, agent, since) SELECT session, agent, 0 FROM touched")
    db.execute(_TAKE_BACK, {"source": source})
    (calls,) = db.execute("SELECT count(*) FROM calls WHERE source = ?", (source,)).fetchone()
    for table, condition in _OF_ITS_CALLS.items():
        db.execute(f"DELETE FROM {table} WHERE {condition}", {"source": source})
    for table in _OF_A_SESSION:
        db.execute(f"DELETE FROM {table} WHERE session IN ({_LEFT_WITHOUT_CALLS})")
    db.execute("DROP TABLE touched")
    return int(calls)
