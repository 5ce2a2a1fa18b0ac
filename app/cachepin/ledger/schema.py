"""The ledger's format. A released step is never edited: a change is one more step."""

import sqlite3
from pathlib import Path

from cachepin.errors import CachepinError

_VERSION_1 = """
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    message_id TEXT UNIQUE,  -- null for a later call on the wire that repeats an id
    on_wire INTEGER NOT NULL,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    started REAL NOT NULL,
    day TEXT NOT NULL,  -- the user's calendar day
    status INTEGER NOT NULL,
    model TEXT NOT NULL,
    requested_model TEXT,
    request_class TEXT,
    duration REAL,
    first_token REAL,
    client TEXT,
    kind TEXT,
    server TEXT,
    local INTEGER NOT NULL,
    beta_change TEXT,
    input INTEGER,
    read INTEGER,
    creation INTEGER,
    creation_1h INTEGER NOT NULL,
    output INTEGER,
    prompt INTEGER,
    fast INTEGER NOT NULL,
    us_only INTEGER NOT NULL
);
CREATE INDEX calls_by_agent ON calls (session, agent, started);
CREATE INDEX calls_by_time ON calls (started);

CREATE TABLE agents (
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    name TEXT,
    parent TEXT,
    PRIMARY KEY (session, agent)
) WITHOUT ROWID;
"""

STEPS = (_VERSION_1,)
VERSION = len(STEPS)


class NewerLedgerError(CachepinError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was written by a newer cachepin, and is left untouched. Upgrade cachepin to use it.")


def version_of(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise NewerLedgerError(path)
    return version


def migrate(connection: sqlite3.Connection, start: int) -> None:
    for number, step in enumerate(STEPS[start:], start + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {step} PRAGMA user_version = {number}; COMMIT;")
