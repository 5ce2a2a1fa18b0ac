"""The one way into the ledger."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger import schema


class LedgerSetAsideError(CachepinError):
    """The ledger was damaged, and the next write starts a new one."""


class LedgerWriter:
    def __init__(self, home: Home, *, patience: float = 30) -> None:
        self._home = home
        self._patience = patience
        self._threads = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, under the lock that every writing process takes. Raises CachepinError."""
        path = self._home.ledger
        try:
            with self._threads, FileLock(self._home.lock("ledger"), timeout=self._patience):
                try:
                    connection = self._connection or self._open()
                    self._check_if_asked(connection)
                    with connection:
                        connection.execute("BEGIN IMMEDIATE")
                        yield connection
                except sqlite3.Error as error:
                    self._disconnect()
                    if schema.is_damage(error):
                        raise self._set_aside() from None
                    raise
        except Timeout:
            raise CachepinError(f"The ledger {path} is in use by another cachepin. Try again shortly.") from None
        except (sqlite3.Error, OSError) as error:
            raise CachepinError(f"The ledger {path} cannot be written: {error}.") from None

    def _open(self) -> sqlite3.Connection:
        path = self._home.ledger
        if not path.exists():
            path.touch(mode=0o600)
        connection = sqlite3.connect(
            path, timeout=min(self._patience, 5), isolation_level=None, check_same_thread=False
        )
        try:
            version = schema.version_of(connection, path)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA wal_autocheckpoint = 4000")
            connection.execute("PRAGMA journal_size_limit = 8000000")
            schema.migrate(connection, version)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _check_if_asked(self, connection: sqlite3.Connection) -> None:
        """A reader may meet damage that no write touches. Checking everything is too slow to do unasked."""
        if self._home.damage_marker.exists():
            self._home.damage_marker.unlink(missing_ok=True)
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                self._disconnect()
                raise self._set_aside()

    def _set_aside(self) -> LedgerSetAsideError:
        path = self._home.ledger
        aside = path.with_name(f"ledger-damaged-{time.time_ns()}.sqlite")
        for suffix in ("-wal", "-shm", ""):
            if (part := path.with_name(path.name + suffix)).exists():
                part.rename(aside.with_name(aside.name + suffix))
        return LedgerSetAsideError(f"The ledger was damaged. It is kept as {aside}, and a new one was started.")

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def close(self) -> None:
        with self._threads:
            self._disconnect()
