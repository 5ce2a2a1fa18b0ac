"""Questions about the whole ledger, imported history included."""

from cachepin.ledger.read.reader import LedgerReader


def latest_session_of_any_source(ledger: LedgerReader) -> str | None:
    row = ledger.db.execute("SELECT session FROM sums ORDER BY last DESC LIMIT 1").fetchone()
    return str(row[0]) if row else None
