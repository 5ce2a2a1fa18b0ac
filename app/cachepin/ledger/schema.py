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

# The counts that the server gave get names of their own. The old names now hold what those counts mean.
_VERSION_3 = """
ALTER TABLE calls RENAME COLUMN input TO said_input;
ALTER TABLE calls RENAME COLUMN read TO said_read;
ALTER TABLE calls RENAME COLUMN creation TO said_creation;
ALTER TABLE calls RENAME COLUMN prompt TO said_prompt;
ALTER TABLE calls ADD COLUMN meaning INTEGER NOT NULL DEFAULT 0;  -- derived: see servers/figures.py
ALTER TABLE calls ADD COLUMN input INTEGER AS (CASE
    WHEN said_prompt = 0 THEN NULL  -- no request is empty, so these zeros are placeholders
    WHEN meaning = 3 THEN max(0, 2 * said_input - said_prompt)
    ELSE said_input END);
ALTER TABLE calls ADD COLUMN read INTEGER AS (CASE
    WHEN said_prompt = 0 OR meaning = 1 THEN NULL
    WHEN meaning = 0 THEN said_read
    ELSE ifnull(said_read, 0) END);
ALTER TABLE calls ADD COLUMN creation INTEGER AS (iif(said_prompt = 0 OR meaning = 1, NULL, said_creation));
ALTER TABLE calls ADD COLUMN prompt INTEGER AS (nullif(iif(meaning = 3, said_input, said_prompt), 0));
ALTER TABLE calls ADD COLUMN later_reads INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN web_searches INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN extra INTEGER NOT NULL DEFAULT 0;  -- another model's work within a call, and no request
ALTER TABLE calls ADD COLUMN by_companion INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN request_id TEXT;
ALTER TABLE calls ADD COLUMN waiting TEXT;  -- what its agent waited for after the reply
ALTER TABLE calls ADD COLUMN tool_calls INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN tools TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN effort TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN verdict TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN added INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN written REAL NOT NULL DEFAULT 0;  -- with the message's id, its link in the transcripts
ALTER TABLE calls ADD COLUMN follows TEXT NOT NULL DEFAULT '';  -- a message's id, or with no time a row's uuid
ALTER TABLE calls ADD COLUMN follows_written REAL NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN also_in TEXT;  -- another session whose transcript holds it, with no sign of being a copy
ALTER TABLE calls ADD COLUMN refresh INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN kept_warm INTEGER NOT NULL DEFAULT 0;  -- derived: tokens that it read thanks to a refresh
ALTER TABLE calls ADD COLUMN kept_warm_1h INTEGER NOT NULL DEFAULT 0;
CREATE INDEX calls_of_the_companion_alone ON calls (session, started)
    WHERE by_companion AND NOT on_wire AND NOT in_transcript;
CREATE TABLE holders (call INTEGER, session TEXT, PRIMARY KEY (call, session)) WITHOUT ROWID;
CREATE INDEX holders_by_session ON holders (session);
CREATE TRIGGER shared_call AFTER UPDATE OF also_in ON calls WHEN new.also_in NOT NULL
BEGIN
    INSERT INTO holders VALUES (new.id, new.session), (new.id, new.also_in) ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER found_original AFTER UPDATE OF copied ON calls WHEN old.copied AND NOT new.copied
BEGIN
    DELETE FROM holders WHERE call = new.id;
END;
CREATE TABLE resume_points (row TEXT PRIMARY KEY, message_id TEXT, written REAL) WITHOUT ROWID;
CREATE TABLE session_ends (session TEXT, time REAL, PRIMARY KEY (session, time)) WITHOUT ROWID;
CREATE TABLE compactions (session TEXT, agent TEXT, time REAL, PRIMARY KEY (session, agent, time)) WITHOUT ROWID;
CREATE TABLE figures (
    server TEXT, model TEXT, has_reported_a_read, has_read_more_than_its_input, has_read_its_last_input,
    PRIMARY KEY (model, server)
) WITHOUT ROWID;
-- Calls whose cause rests on other conversations' calls, from `oldest` on. See lookouts.py.
CREATE TABLE lookouts (id INTEGER PRIMARY KEY, session TEXT, agent TEXT, started REAL, oldest REAL, missing_row TEXT);
CREATE INDEX lookouts_by_time ON lookouts (started);
CREATE INDEX lookouts_by_oldest ON lookouts (oldest);
CREATE INDEX lookouts_by_row ON lookouts (missing_row) WHERE missing_row NOT NULL;
CREATE TABLE installation (id TEXT NOT NULL);
INSERT INTO installation (id) VALUES (lower(hex(randomblob(16))));
CREATE TABLE sources (id TEXT PRIMARY KEY, name TEXT, exported REAL) WITHOUT ROWID;  -- other installations
ALTER TABLE calls ADD COLUMN source TEXT;  -- null where this installation saw it
CREATE INDEX own_first_tokens ON calls (first_token, refresh) WHERE first_token NOT NULL AND source IS NULL;
ALTER TABLE sessions ADD COLUMN repository TEXT;
ALTER TABLE sums ADD COLUMN source TEXT;
ALTER TABLE sums ADD COLUMN half_hour INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN web_searches INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN extras INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN refresh INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN avoided INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN kept_warm INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN kept_warm_1h INTEGER NOT NULL DEFAULT 0;
ALTER TABLE rebuilds ADD COLUMN evidence TEXT NOT NULL DEFAULT 'none';
ALTER TABLE rebuilds ADD COLUMN detail TEXT;
DELETE FROM files;  -- so that the transcripts that still exist fill the new columns
"""

_VERSION_4 = """
ALTER TABLE calls ADD COLUMN later_writes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE calls ADD COLUMN unbilled INTEGER NOT NULL DEFAULT 0;  -- a refusal that costs nothing
ALTER TABLE calls ADD COLUMN unfinished INTEGER NOT NULL DEFAULT 0;  -- its reply's end was not seen
ALTER TABLE calls ADD COLUMN dropped INTEGER NOT NULL DEFAULT 0;  -- the server broke it off, and not the client
ALTER TABLE calls ADD COLUMN named_server TEXT;  -- what the settings named at its first import
ALTER TABLE calls ADD COLUMN in_total INTEGER NOT NULL DEFAULT 0;  -- derived: a running total has what it lacks
ALTER TABLE calls ADD COLUMN companion_id TEXT;
CREATE UNIQUE INDEX calls_by_companion_id ON calls (companion_id) WHERE companion_id NOT NULL;
ALTER TABLE calls ADD COLUMN expected_gain_usd REAL;  -- null unless we ordered it
ALTER TABLE calls ADD COLUMN client_compacts_above INTEGER;
CREATE INDEX compaction_calls ON calls (session, agent, started) WHERE request_class = 'compaction';
CREATE TABLE choices (  -- what /model, /effort and /fast chose
    session TEXT, setting TEXT, value TEXT, time REAL, PRIMARY KEY (session, setting, time)
) WITHOUT ROWID;
CREATE TABLE running_totals (
    session TEXT, written REAL, model TEXT, began REAL, seconds REAL,
    input INTEGER, read INTEGER, creation INTEGER, creation_1h INTEGER, output INTEGER, web_searches INTEGER,
    next_run REAL, PRIMARY KEY (session, written, model)
) WITHOUT ROWID;
CREATE INDEX running_totals_by_start ON running_totals (began);

ALTER TABLE sums ADD COLUMN unbilled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN named_server TEXT;
ALTER TABLE sums ADD COLUMN unfinished INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN unlisted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN reconciled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN compacting INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN compactions INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sums ADD COLUMN side_requests INTEGER NOT NULL DEFAULT 0;
INSERT OR REPLACE INTO stale (session, agent, since)
    SELECT DISTINCT session, agent, 0 FROM calls WHERE refresh OR request_class IN ('auxiliary', 'compaction');

ALTER TABLE plan_use RENAME TO plan_use_of_anyone;
CREATE TABLE plan_use (
    minute INTEGER, session TEXT, account TEXT,
    five_hour REAL, seven_day REAL, five_hour_reset REAL, seven_day_reset REAL, seen REAL, UNIQUE (session, minute)
);
CREATE INDEX plan_use_by_time ON plan_use (minute);
INSERT INTO plan_use SELECT minute, '', NULL, five_hour, seven_day, five_hour_reset, seven_day_reset, minute * 60
    FROM plan_use_of_anyone;
DROP TABLE plan_use_of_anyone;
CREATE TABLE api_errors (  -- the failed requests that transcripts note
    session TEXT, time REAL, status INTEGER NOT NULL, reached TEXT, resets REAL, PRIMARY KEY (time, session)
) WITHOUT ROWID;

-- A report that the companion sent twice was stored twice. The first copy may have been merged with another
-- source's row since, and one from the wire has kept its own time.
CREATE TEMP TABLE copies AS SELECT id, session, agent FROM calls AS copy
    WHERE by_companion AND NOT on_wire AND NOT in_transcript AND EXISTS (
        SELECT 1 FROM calls AS kept WHERE kept.session = copy.session AND kept.agent IN (copy.agent, 'main')
        AND kept.started BETWEEN copy.started - 2 AND copy.started + 2
        AND kept.by_companion AND kept.refresh = copy.refresh AND (kept.status < 300) = (copy.status < 300)
        AND ifnull(kept.request_id = copy.request_id, TRUE)
        AND CASE
            WHEN kept.on_wire THEN ifnull(kept.said_prompt = copy.said_prompt, TRUE)
            WHEN kept.in_transcript THEN kept.started = copy.started
            ELSE kept.id < copy.id AND (kept.agent, kept.started, kept.duration, kept.model, kept.said_prompt)
                IS (copy.agent, copy.started, copy.duration, copy.model, copy.said_prompt)
        END
    );
INSERT OR REPLACE INTO stale (session, agent, since) SELECT DISTINCT session, agent, 0 FROM copies;
DELETE FROM rebuilds WHERE id IN (SELECT id FROM copies);
DELETE FROM lookouts WHERE id IN (SELECT id FROM copies);
DELETE FROM calls WHERE id IN (SELECT id FROM copies);
DROP TABLE copies;

-- What the first prompts held. See listings.py.
CREATE TABLE listings (session TEXT PRIMARY KEY, listing INTEGER NOT NULL, time REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX listings_by_content ON listings (listing);
CREATE TABLE listed_items (
    listing INTEGER, kind TEXT, name TEXT, tokens INTEGER, path TEXT,
    is_users_own INTEGER NOT NULL, tokens_saved INTEGER NOT NULL, by_companion INTEGER NOT NULL,
    PRIMARY KEY (listing, kind, name)
) WITHOUT ROWID;
CREATE TABLE first_listings (kind TEXT, name TEXT, time REAL NOT NULL, PRIMARY KEY (kind, name)) WITHOUT ROWID;
CREATE TABLE uses (  -- each session's last
    session TEXT, kind TEXT, name TEXT, time REAL NOT NULL, PRIMARY KEY (session, kind, name)
) WITHOUT ROWID;
-- The calls remember the tools of transcripts that are gone.
WITH RECURSIVE split (session, time, name, rest) AS (
    SELECT session, max(started), '', tools || ', ' FROM calls
    WHERE tools != '' AND source IS NULL GROUP BY session, tools
    UNION ALL
    SELECT session, time, substr(rest, 1, instr(rest, ', ') - 1), substr(rest, instr(rest, ', ') + 2) FROM split
    WHERE instr(rest, ', ')
) INSERT OR IGNORE INTO uses (session, kind, name, time)
    SELECT session, 'tool', name, max(time) FROM split WHERE name != '' GROUP BY session, name;
INSERT INTO uses (session, kind, name, time)
    SELECT session, 'mcp_server', substr(name, 6, instr(substr(name, 6) || '__', '__') - 1) AS server, max(time)
    FROM uses WHERE name GLOB 'mcp__?*' GROUP BY session, server;

ALTER TABLE calls ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE sums ADD COLUMN branch TEXT NOT NULL DEFAULT '';
CREATE INDEX stale_by_time ON stale (since);
ALTER TABLE sessions ADD COLUMN origin TEXT;  -- see config/origins.py
ALTER TABLE sources ADD COLUMN is_named INTEGER NOT NULL DEFAULT 0;  -- by its user, and not after its host
ALTER TABLE sources ADD COLUMN alias TEXT;  -- what our user calls it
CREATE TABLE coverage (  -- the stretches of time that a source's exports were of
    source TEXT, since REAL, until REAL, is_partial INTEGER, PRIMARY KEY (source, since, until, is_partial)
) WITHOUT ROWID;

DELETE FROM files;  -- so that the transcripts that still exist give their running totals and branches
"""

STEPS = (_VERSION_1, _VERSION_2, _VERSION_3, _VERSION_4)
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
