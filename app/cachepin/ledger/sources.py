"""The installations whose calls the ledger holds. This one's calls have no `source` of their own."""

import socket
import sqlite3

_SHOWN_DIGITS = 8


def own_source(db: sqlite3.Connection) -> str:
    return str(db.execute("SELECT id FROM installation").fetchone()[0])


def own_name() -> str:
    return socket.gethostname()


def source_labels(db: sqlite3.Connection) -> dict[str | None, str]:
    """By what `calls.source` holds. Two machines may have one name, so a part of the id follows it."""
    labels: dict[str | None, str] = {None: _label(own_source(db), own_name())}
    for source, name in db.execute("SELECT id, name FROM sources"):
        labels[source] = _label(source, name)
    return labels


def _label(source: str, name: str | None) -> str:
    return f"{name}-{source[:_SHOWN_DIGITS]}" if name else source[:_SHOWN_DIGITS]
