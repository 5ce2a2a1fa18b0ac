"""Copies all that can still be read of a damaged ledger. It reads row by row, and trusts no index."""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import date
from pathlib import Path
from typing import Any

import msgspec

from cachepin.errors import BAD_JSON
from cachepin.ledger import schema
from cachepin.ledger.fingerprints import StoredParts
from cachepin.ledger.transfer.records import Call

Row = tuple[Any, ...]

_MADE_ANEW = ("sums", "rebuilds", "lookouts", "stale", "files")
"""Without `files`, the transcripts that still exist are read again, and fill the gaps."""
_KINDS: dict[str, type] = {"INTEGER": int, "REAL": float, "TEXT": str, "BLOB": bytes}
_LAST_ROWID = 2**63 - 1
_AFTERWARDS = """
INSERT OR REPLACE INTO stale (session, agent, since) SELECT DISTINCT session, agent, 0 FROM calls;
INSERT OR IGNORE INTO sources (id, exported) SELECT DISTINCT source, 0 FROM calls WHERE source NOT NULL;
"""


def salvage(damaged: Path, new: sqlite3.Connection) -> int:
    """Fills an empty database, at today's version. Returns the number of calls."""
    with closing(sqlite3.connect(f"{damaged.as_uri()}?mode=ro", uri=True)) as old:
        old.text_factory = lambda text: text.decode(errors="replace")
        version = _version_of(old)
        new.executescript(f"BEGIN; {''.join(schema.STEPS[:version])} PRAGMA user_version = {version};")
        for (table,) in new.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            if table not in _MADE_ANEW:
                _copy(old, new, table)
        new.execute("COMMIT")
    schema.migrate(new, damaged)
    new.execute("BEGIN")
    _drop_what_makes_no_sense(new)
    new.execute("COMMIT")
    new.executescript(_AFTERWARDS)
    return int(new.execute("SELECT count(*) FROM calls").fetchone()[0])


def _version_of(old: sqlite3.Connection) -> int:
    """0 where not even the list of tables can be read."""
    try:
        old.execute("PRAGMA writable_schema = ON")  # or SQLite refuses all of a file that was cut short
        old.execute("SELECT count(*) FROM sqlite_schema")
        return int(old.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        if schema.is_damage(error):
            return 0
        raise


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> None:
    columns = dict(new.execute("SELECT name, type FROM pragma_table_info(?)", (table,)))
    kinds = [_KINDS.get(declared, object) for declared in columns.values()]
    names = ", ".join(f'"{name}"' for name in columns)
    (has_no_rowid,) = new.execute("SELECT wr FROM pragma_table_list(?)", (table,)).fetchone()
    if has_no_rowid:
        query = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        rows = _rows_by_key(old, table, names, [name for (name,) in new.execute(query, (table,))])
    else:
        rows = _rows_by_rowid(old, table, names)
    insert = f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({', '.join('?' for _ in columns)})"
    for number, row in enumerate(rows):
        if number == 0:
            new.execute(f"DELETE FROM {table}")  # what a new ledger begins with, such as its own id
        if all(value is None or isinstance(value, kind) for value, kind in zip(row, kinds, strict=True)):
            new.execute(insert, row)


class _UnreadableError(Exception):
    pass


def _first_row(old: sqlite3.Connection, query: str, parameters: Sequence[object]) -> Row | None:
    try:
        row: Row | None = old.execute(f"{query} LIMIT 1", parameters).fetchone()
    except sqlite3.DatabaseError as error:
        is_lost_from_the_schema = error.sqlite_errorname == "SQLITE_ERROR"
        if schema.is_damage(error) or is_lost_from_the_schema:
            raise _UnreadableError from None
        raise
    return row


def _rows_by_rowid(old: sqlite3.Connection, table: str, names: str) -> Iterator[Row]:
    query = f"SELECT rowid, {names} FROM {table} WHERE rowid >= ? ORDER BY rowid"

    def row_from(start: int) -> Row | None:
        row = _first_row(old, query, (start,))
        if row is not None and row[0] != start and (row[0] < start or _first_row(old, query, row[:1]) != row):
            raise _UnreadableError  # its id is rubbish, and going on from there would skip sound rows
        return row

    def is_readable(start: int) -> bool:
        with suppress(_UnreadableError):
            row_from(start)
            return True
        return False

    start = 0
    while start <= _LAST_ROWID:
        try:
            row = row_from(start)
        except _UnreadableError:
            # The steps grow slowly enough not to leap over sound pages, and fast enough for ids that are hashes.
            step = 1
            while start + step < _LAST_ROWID and not is_readable(start + step):
                step += 1 + step // 8
            gap = range(start + 1, min(start + step, _LAST_ROWID))
            start += 1 + bisect_left(gap, True, key=is_readable)
            if start == _LAST_ROWID:
                return
            continue
        if row is None:
            return
        yield row[1:]
        start = row[0] + 1


def _rows_by_key(old: sqlite3.Connection, table: str, names: str, key: list[str]) -> Iterator[Row]:
    """From either end, as far as the damage."""
    keys = ", ".join(f'"{name}"' for name in key)
    select = f"SELECT {keys}, {names} FROM {table}"
    for beyond, direction in ((">", "ASC"), ("<", "DESC")):
        order = "ORDER BY " + ", ".join(f'"{name}" {direction}' for name in key)
        following = f"{select} WHERE ({keys}) {beyond} ({', '.join('?' for _ in key)}) {order}"
        seen = set()
        with suppress(_UnreadableError):
            row = _first_row(old, f"{select} {order}", ())
            while row is not None and row[: len(key)] not in seen:  # damage can lead in a circle
                seen.add(row[: len(key)])
                yield row[len(key) :]
                row = _first_row(old, following, row[: len(key)])
            return


def _drop_what_makes_no_sense(new: sqlite3.Connection) -> None:
    """SQLite has no checksums, so a readable page may hold rubbish. A call must be within a history file's bounds."""
    parts = StoredParts(new)
    bad_calls = []
    bad_fingerprints = []
    cursor = new.execute("SELECT * FROM calls")
    names = [column[0] for column in cursor.description]
    for values in cursor:
        row = dict(zip(names, values, strict=True))
        try:
            call = msgspec.convert(row, Call)
            date.fromisoformat(row["day"])
        except (ValueError, msgspec.ValidationError):
            bad_calls.append((row["id"],))
            continue
        try:
            if call.prefix is not None:
                msgspec.convert(parts.load(call.prefix).parameters, dict[str, str])
        except (TypeError, OverflowError, *BAD_JSON):
            bad_fingerprints.append((row["id"],))
    new.executemany("DELETE FROM calls WHERE id = ?", bad_calls)
    new.executemany("UPDATE calls SET prefix = NULL WHERE id = ?", bad_fingerprints)
