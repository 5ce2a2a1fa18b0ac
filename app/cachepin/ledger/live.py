"""The sessions that are going on."""

import time

from cachepin.analysis.health import LiveCache
from cachepin.analysis.observed import FIVE_MINUTES, ONE_HOUR
from cachepin.analysis.prices import Tariff
from cachepin.ledger.derive import LIFETIME, TARIFF
from cachepin.ledger.reader import LedgerReader
from cachepin.messages.models import is_claude

_LATEST = """FROM calls WHERE session = ?1 AND agent = ?2 AND request_class IS NOT 'auxiliary' AND {}
    ORDER BY started DESC LIMIT 1"""
_CACHE = f"""SELECT started, read + creation, (SELECT {LIFETIME} {_LATEST.format("creation > 0")}), {TARIFF}
    {_LATEST.format("read + creation > 0")}"""
_MOST_CONVERSATIONS = 200


def live_caches(ledger: LedgerReader) -> list[LiveCache]:
    """Only Claude's, since no other server says how long it keeps one."""
    now, caches = time.time(), []
    recent = f"SELECT DISTINCT session, agent FROM sums WHERE last >= ? ORDER BY last DESC LIMIT {_MOST_CONVERSATIONS}"
    for conversation in ledger.db.execute(recent, (now - ONE_HOUR,)).fetchall():
        for started, tokens, lifetime, *priced_as in ledger.db.execute(_CACHE, conversation):
            tariff, expires = Tariff._make(priced_as), started + (lifetime or FIVE_MINUTES)
            if expires > now and (tariff.kind == "anthropic" if tariff.kind else is_claude(tariff.model)):
                rates = ledger.price_of(tariff)
                usd = rates.lost(tokens, tokens, tokens if lifetime == ONE_HOUR else 0) if rates else None
                caches.append(LiveCache(conversation[0], conversation[1], expires, tokens, usd))
    return caches


def latest_session(ledger: LedgerReader) -> str | None:
    row = ledger.db.execute("SELECT session FROM sums ORDER BY last DESC LIMIT 1").fetchone()
    return str(row[0]) if row else None


def is_subscriber(ledger: LedgerReader) -> bool:
    row = ledger.db.execute("SELECT credential FROM sessions WHERE session = ?", (latest_session(ledger),)).fetchone()
    return bool(row and row[0] and any(word in row[0].lower() for word in ("subscri", "oauth", "claudeai")))
