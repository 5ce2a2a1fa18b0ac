"""A ledger that can change: its format by migrations, and its causes by new rules."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from cachepin.ledger import schema
from cachepin.ledger.read.reader import read_ledger
from tests.support.needs import posix_only
from tests.support.processes import cachepin_json, wait_until
from tests.support.transcripts import turns, write

KILLED_IN_MID_MIGRATION = """
import os, sqlite3, sys
from pathlib import Path
from cachepin.ledger import schema
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the disk
statements = iter(range(int(sys.argv[2]), -100, -1))
db.set_trace_callback(lambda _: next(statements) or os.kill(os.getpid(), 9))
schema.migrate(db, Path(sys.argv[1]))
"""


@pytest.mark.parametrize("statement", [2, 4, 6, 9])
@posix_only
@pytest.mark.slow
def test_a_migration_survives_a_kill(home, statement):
    home.create()
    with closing(sqlite3.connect(home.ledger, isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = WAL; {schema.STEPS[0]} PRAGMA user_version = 1;")
        db.executescript(
            """WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < 2000)
            INSERT INTO calls (session, agent, started, day, model, kind, read, creation_1h, fast, us_only)
            SELECT 's1', 'main', n, '1970-01-01', 'qwen3', 'compatible', 10, 0, 0, 0 FROM numbers;
            INSERT INTO stale VALUES ('s1', 'main', 0);"""
        )
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_MID_MIGRATION, home.ledger, str(statement)])
    assert killed.returncode == -signal.SIGKILL
    with closing(sqlite3.connect(home.ledger)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    assert cachepin_json("report")["totals"]["cache_read_tokens"] == 20_000


@pytest.mark.parametrize("rules_changed", [False, True])
@pytest.mark.slow
def test_causes_are_derived_again_in_the_background_when_the_rules_change(home, serve, rules_changed):
    def causes():
        with read_ledger(home) as ledger:
            return [rebuild.cause for rebuild in ledger.rebuilds(losses_only=True)]

    path = write(*turns([20, 900]))
    cachepin_json("report")
    path.unlink()
    with closing(sqlite3.connect(home.ledger)) as db, db:
        db.execute("UPDATE rebuilds SET cause = 'unknown'")
        db.execute("UPDATE rules SET version = version - ?", (rules_changed,))
    service = serve("http://127.0.0.1:9")
    if not rules_changed:
        service.control.catch_up([path.parent])
    wait_until(lambda: causes() == ["expired" if rules_changed else "unknown"])


def test_the_order_and_number_of_columns_do_not_matter(home):
    write(*turns([20, 900]))
    before = cachepin_json("report")
    with closing(sqlite3.connect(home.ledger, isolation_level=None)) as db:
        for table in ("sums", "rebuilds", "agents", "sessions"):
            db.executescript(
                f"""CREATE TABLE shifted AS SELECT NULL AS first_of_all, * FROM {table};
                DROP TABLE {table};
                ALTER TABLE shifted RENAME TO {table};"""
            )
        db.executescript(
            """CREATE UNIQUE INDEX one_session ON sessions (session);
            CREATE UNIQUE INDEX one_agent ON agents (session, agent);
            DELETE FROM files;"""
        )
    assert cachepin_json("report") == before
