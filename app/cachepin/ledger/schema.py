"""The ledger's format. A released step is never edited: a change is one more step."""

import sqlite3
from pathlib import Path

from cachepin.errors import NewerFormatError

_VERSION_1 = """
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    message_id TEXT UNIQUE,  -- null for a later call on the wire that repeats an id
    on_wire INTEGER NOT NULL DEFAULT 0,
    in_transcript INTEGER NOT NULL DEFAULT 0,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    started REAL NOT NULL,
    day TEXT NOT NULL,  -- the user's calendar day
    status INTEGER NOT NULL DEFAULT 200,
    model TEXT NOT NULL,
    requested_model TEXT,
    request_class TEXT,
    duration REAL,
    first_token REAL,
    client TEXT,
    kind TEXT,
    server TEXT,
    local INTEGER NOT NULL DEFAULT 0,
    beta_change TEXT,
    compacted INTEGER NOT NULL DEFAULT 0,
    copied INTEGER NOT NULL DEFAULT 0,
    input INTEGER,
    read INTEGER,
    creation INTEGER,
    creation_1h INTEGER NOT NULL,
    output INTEGER,
    prompt INTEGER,
    fast INTEGER NOT NULL,
    us_only INTEGER NOT NULL,
    reusable INTEGER,  -- derived
    prefix BLOB  -- see parts.py
);
CREATE INDEX calls_by_agent ON calls (session, agent, started);
CREATE INDEX seen_calls_by_time ON calls (started) WHERE prefix NOT NULL;
CREATE TABLE parts (id INTEGER PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE sessions (
    session TEXT PRIMARY KEY, project TEXT, transcript TEXT, permission_mode TEXT, provider TEXT, credential TEXT
) WITHOUT ROWID;
CREATE TABLE agents (session TEXT, agent TEXT, name TEXT, parent TEXT, PRIMARY KEY (session, agent)) WITHOUT ROWID;
CREATE TABLE files (path TEXT PRIMARY KEY, size INTEGER, modified INTEGER, damaged INTEGER) WITHOUT ROWID;
CREATE TABLE plan_use (
    minute INTEGER PRIMARY KEY, five_hour REAL, seven_day REAL, five_hour_reset REAL, seven_day_reset REAL
);

-- The rest is derived from the calls. A conversation that is listed in `stale` is derived again from `since` on.
CREATE TABLE stale (session TEXT, agent TEXT, since REAL, PRIMARY KEY (session, agent)) WITHOUT ROWID;
CREATE TRIGGER moved_call AFTER UPDATE OF session, agent, started ON calls
WHEN (old.session, old.agent, old.started) != (new.session, new.agent, new.started) OR old.output IS NOT new.output
BEGIN
    INSERT INTO stale VALUES (old.session, old.agent, old.started), (new.session, new.agent, new.started)
    ON CONFLICT DO UPDATE SET since = min(since, excluded.since);
END;
CREATE TABLE sums (
    session TEXT, agent TEXT, model, day, tier, fast, us_only, kind, server, local, first, last,
    requests, failed, unreported, uncounted, transcript_only, input, read, creation, creation_1h, output, measured
);
CREATE INDEX sums_by_agent ON sums (session, agent, last);
CREATE INDEX sums_by_time ON sums (last);
CREATE TABLE rebuilds (
    id INTEGER PRIMARY KEY,  -- the call's
    session TEXT, agent TEXT, started REAL, cause, location, what, lost_tokens, certain, estimated, base
);
CREATE INDEX rebuilds_by_agent ON rebuilds (session, agent, started);
CREATE INDEX rebuilds_by_time ON rebuilds (started);
"""

# `kind` is who was taken to answer at the server. `local` is no longer used: the server's address tells.
_VERSION_2 = """
ALTER TABLE calls ADD COLUMN stated INTEGER NOT NULL DEFAULT 0;  -- whether `kind` was the user's word
ALTER TABLE sums ADD COLUMN stated INTEGER NOT NULL DEFAULT 0;
UPDATE calls SET stated = 1 WHERE kind IN ('compatible', 'engine');
UPDATE sums SET stated = 1 WHERE kind IN ('compatible', 'engine');
ALTER TABLE files ADD COLUMN bookmark BLOB;  -- see transcripts/transcript.py
CREATE TABLE replies (server TEXT, asked TEXT, answered TEXT, PRIMARY KEY (server, asked)) WITHOUT ROWID;
INSERT OR REPLACE INTO replies (server, asked, answered)
    SELECT server, requested_model, model FROM calls
    WHERE server NOT NULL AND requested_model != '' AND status < 300 ORDER BY started;
CREATE TABLE rules (version INTEGER NOT NULL);  -- those by which the causes were derived
INSERT INTO rules (version) VALUES (1);
"""

_VERSION_3 = """
ALTER TABLE calls ADD COLUMN by_companion INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN request_id TEXT;
ALTER TABLE calls ADD COLUMN waiting TEXT;  -- what its agent waited for after the reply
ALTER TABLE calls ADD COLUMN refresh INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN kept_warm INTEGER NOT NULL DEFAULT 0;  -- derived: tokens that it read thanks to a refresh
ALTER TABLE calls ADD COLUMN kept_warm_1h INTEGER NOT NULL DEFAULT 0;
CREATE INDEX calls_of_the_companion_alone ON calls (session, started)
    WHERE by_companion AND NOT on_wire AND NOT in_transcript;
ALTER TABLE sums ADD COLUMN refresh INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN avoided INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN kept_warm INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN kept_warm_1h INTEGER NOT NULL DEFAULT 0;
CREATE TABLE session_ends (session TEXT, time REAL, PRIMARY KEY (session, time)) WITHOUT ROWID;
DELETE FROM files;  -- so that the transcripts that still exist fill the new columns
"""

STEPS = (_VERSION_1, _VERSION_2, _VERSION_3)
VERSION = len(STEPS)


def is_damage(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def version_of(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise NewerFormatError(f"{path} was written by a newer cachepin, and is left untouched. Upgrade to use it.")
    return version


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Each step is one transaction with its version number, so a kill leaves the ledger at one version or the next."""
    start = version_of(connection, path)
    for number, step in enumerate(STEPS[start:], start + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {step} PRAGMA user_version = {number}; COMMIT;")
