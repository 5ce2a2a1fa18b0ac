"""The installations whose calls the ledger holds. This one's calls have no `source` of their own."""

import socket
import sqlite3

import msgspec

from cachepin.errors import CachepinError
from cachepin.ledger.columns import select

_SHOWN_DIGITS = 8


class SourceRow(msgspec.Struct, gc=False):
    id: str
    name: str | None
    exported: float = 0
    is_named: int = 0
    alias: str | None = None

    @property
    def short_id(self) -> str:
        return self.id[:_SHOWN_DIGITS]

    @property
    def label(self) -> str:
        """Sources with one label are reported as one. Two hosts may share a name by chance, so that gets the id."""
        chosen = self.alias or (self.is_named and self.name)
        return chosen or (f"{self.name}-{self.short_id}" if self.name else self.short_id)


def own_source(db: sqlite3.Connection) -> str:
    return str(db.execute("SELECT id FROM installation").fetchone()[0])


def read_sources(db: sqlite3.Connection, source_name: str) -> dict[str | None, SourceRow]:
    """By what `calls.source` holds. `source_name` is the option."""
    own = SourceRow(own_source(db), source_name or socket.gethostname(), is_named=int(bool(source_name)))
    return {None: own, **{row.id: row for row in select(db, SourceRow, "SELECT * FROM sources")}}


def sources_called(name: str, sources: dict[str | None, SourceRow]) -> list[str | None]:
    """By label, or by id. Raises CachepinError."""
    found = [source for source, row in sources.items() if name in (row.label, row.short_id, row.id)]
    if not found:
        raise CachepinError(f"There is no source {name}. `cachepin sources` lists them.")
    return found
