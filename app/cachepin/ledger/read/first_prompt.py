"""When this installation first listed each item of the first prompt, and when it last used it."""

from collections.abc import Iterable

from cachepin.ledger.read.reader import LedgerReader
from cachepin.messages.listing import UNNAMED_SKILLS, ItemKind

Times = dict[tuple[ItemKind, str], float]


def last_uses(ledger: LedgerReader) -> Times:
    """By subagents too. Any typed command counts as a skill of that name."""
    return _times(ledger.db.execute("SELECT kind, name, max(time) FROM uses GROUP BY kind, name"))


def last_uses_in(ledger: LedgerReader, project: str) -> Times:
    query = """SELECT kind, name, max(time) FROM sessions CROSS JOIN uses USING (session)
        WHERE project = ? GROUP BY kind, name"""
    return _times(ledger.db.execute(query, (project,)))


def first_listings(ledger: LedgerReader) -> Times:
    return _times(ledger.db.execute("SELECT kind, name, time FROM first_listings WHERE name != ?", (UNNAMED_SKILLS,)))


def _times(rows: Iterable[tuple[str, str, float]]) -> Times:
    """A salvaged ledger may hold a kind that is rubbish."""
    kinds = frozenset(ItemKind)
    return {(ItemKind(kind), name): time for kind, name, time in rows if kind in kinds}
