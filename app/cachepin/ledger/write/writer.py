"""The one way into the ledger."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from filelock import FileLock, Timeout

from cachepin.config.files import DRAFT_SUFFIX
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger import journal, schema
from cachepin.ledger.derive.stale_conversations import follow_the_rules
from cachepin.ledger.tariffs import by_claude
from cachepin.ledger.write.salvage import salvage
from cachepin.pricing.formatting import counted

_LONGEST_WAIT_FOR_SQLITE = 5


class NewLedgerError(CachepinError):
    """The ledger was damaged or deleted, and the next write goes to a new one."""


class LedgerWriter:
    def __init__(self, home: Home, *, patience: float = 30) -> None:
        self.fresh_starts = 0
        """How often the ledger had to be begun again."""
        self._home = home
        self._path = home.ledger
        self._patience = patience
        self._threads = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, under the lock that every writing process takes. Raises CachepinError."""
        try:
            with self._threads, FileLock(self._home.lock("ledger"), timeout=self._patience):
                try:
                    connection = self._sound_connection()
                    with connection:
                        connection.execute("BEGIN IMMEDIATE")
                        yield connection
                except sqlite3.Error as error:
                    self._disconnect()
                    if schema.is_damage(error):
                        raise self._set_aside() from None
                    raise
        except Timeout:
            raise CachepinError(f"The ledger {self._path} is in use by another cachepin. Try again shortly.") from None
        except (sqlite3.Error, OSError) as error:
            raise CachepinError(f"The ledger {self._path} cannot be written: {error}.") from None

    def _sound_connection(self) -> sqlite3.Connection:
        if self._connection is not None and not self._is_still_the_file():
            self._disconnect()  # or we would go on writing to a file that has no name
            self.fresh_starts += 1
            raise NewLedgerError("The ledger was deleted or replaced. A new one is filled from your transcripts.")
        if self._connection is None:
            self._connection = self._open()
        # A reader may meet damage that no write touches. Checking everything is too slow to do unasked.
        if self._home.damage_marker.exists():
            self._home.damage_marker.unlink(missing_ok=True)
            if self._connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                self._disconnect()
                raise self._set_aside()
        return self._connection

    def _is_still_the_file(self) -> bool:
        return self._path.exists() and self._path.stat().st_ino == self._inode

    def _open(self) -> sqlite3.Connection:
        if not self._path.exists():
            for suffix in journal.SUFFIXES:  # those of a deleted ledger would damage the new one
                journal.beside(self._path, suffix).unlink(missing_ok=True)
            self._path.touch(mode=0o600)
        self._inode = self._path.stat().st_ino
        timeout = min(self._patience, _LONGEST_WAIT_FOR_SQLITE)
        connection = sqlite3.connect(self._path, timeout=timeout, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        schema.version_of(connection, self._path)  # a newer ledger is refused before anything is written
        journal.choose_journal(connection, self._path)
        _add_functions(connection)
        schema.migrate(connection, self._path)
        with connection:
            connection.execute("BEGIN")
            follow_the_rules(connection)

    def _set_aside(self) -> NewLedgerError:
        """The damaged ledger stays in place until the new one is whole, so a kill or a full disk loses nothing."""
        aside = self._path.with_name(f"ledger-damaged-{time.time_ns()}.sqlite")
        draft = journal.beside(self._path, DRAFT_SUFFIX)
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as new:
                new.execute("PRAGMA journal_mode = MEMORY")
                _add_functions(new)
                calls = salvage(self._path, new)
            for suffix in (*journal.SUFFIXES, ""):
                if journal.beside(self._path, suffix).exists():
                    journal.beside(self._path, suffix).rename(journal.beside(aside, suffix))
            draft.rename(self._path)
        finally:
            draft.unlink(missing_ok=True)
        self.fresh_starts += 1
        return NewLedgerError(
            f"The ledger was damaged. A new one holds the {counted(calls, 'call')} that could be read, "
            f"and the old one is kept as {aside}."
        )

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def close(self) -> None:
        with self._threads:
            self._disconnect()


def _add_functions(connection: sqlite3.Connection) -> None:
    connection.create_function("by_claude", 4, by_claude, deterministic=True)
