"""The stretches of time for which the ledger has a source's calls."""

import sqlite3
import time

import msgspec

from cachepin.ledger.columns import select


class Stretch(msgspec.Struct, gc=False):
    since: float
    until: float
    is_partial: int = 0
    """Only some of its projects or sessions were exported."""


def covered_by(db: sqlite3.Connection, source: str | None) -> list[Stretch]:
    """A source covers nothing before its first call, since transcripts do not last."""
    stretches = list(select(db, Stretch, "SELECT * FROM coverage WHERE source = ? ORDER BY since", (source,)))
    if stretches:
        return stretches
    first, last = db.execute("SELECT min(first), max(last) FROM main.sums WHERE source IS ?", (source,)).fetchone()
    (exported,) = db.execute(
        "SELECT ifnull(max(exported), ?) FROM sources WHERE id = ?", (time.time(), source)
    ).fetchone()
    return [] if first is None else [Stretch(first, max(last + 1, exported))]
