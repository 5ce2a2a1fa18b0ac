"""SQLite's journal files, and the places where they need care."""

import sqlite3
from pathlib import Path

from cachepin.config.disks import is_on_a_network

SUFFIXES = ("-wal", "-shm", "-journal")
_NO_SHARED_MEMORY = ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR_SHM")


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def choose_journal(connection: sqlite3.Connection, path: Path) -> None:
    """WAL lets readers and the writer work at once. It rests on shared memory, which a network's disk lacks."""
    if is_on_a_network(path):
        connection.execute("PRAGMA journal_mode = DELETE")
        return
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA wal_autocheckpoint = 4000")
    connection.execute("PRAGMA journal_size_limit = 8000000")


def connect_for_reading(path: Path) -> sqlite3.Connection:
    """A ledger that does not exist reads as empty. In a full or read-only folder, it is read without its WAL."""
    if not path.exists():
        return sqlite3.connect(":memory:", isolation_level=None)
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None)
    try:
        connection.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        connection.close()
        wal = beside(path, "-wal")
        would_miss_calls = wal.exists() and wal.stat().st_size > 0
        if would_miss_calls or not error.sqlite_errorname.startswith(_NO_SHARED_MEMORY):
            raise
        return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, isolation_level=None)
    return connection
