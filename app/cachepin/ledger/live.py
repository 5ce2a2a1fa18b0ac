"""The sessions that are going on."""

import time

from cachepin.analysis.health import LiveCache
from cachepin.ledger.columns import select
from cachepin.ledger.reader import LedgerReader
from cachepin.ledger.sums import CONVERSATION
from cachepin.ledger.tariffs import LIFETIME, TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, MAIN
from cachepin.messages.models import FIVE_MINUTES, ONE_HOUR
from cachepin.messages.waiting import Waiting
from cachepin.servers.server import Billing, billing_of_login, recorded_server

_OWN_CALLS = f"FROM calls WHERE {CONVERSATION} AND request_class IS NOT '{AUXILIARY}'"
_LAST_USE = f"""SELECT started, read + creation AS tokens, waiting, by_companion, {TARIFF},
    (SELECT max(started) FROM calls WHERE {CONVERSATION} AND refresh AND read > 0) AS refreshed,
    (SELECT max(time) FROM session_ends WHERE session = :session) AS ended,
    (SELECT max(time) FROM compactions WHERE {CONVERSATION}) AS compacted_at,
    (SELECT {LIFETIME} {_OWN_CALLS} AND creation > 0 ORDER BY started DESC LIMIT 1) AS lifetime
    {_OWN_CALLS} AND read + creation > 0 ORDER BY started DESC LIMIT 1"""
_MOST_CONVERSATIONS = 200
_WEEK = 7 * 86400


class _LastUse(PricedRow):
    started: float
    tokens: int
    waiting: str | None
    by_companion: bool
    lifetime: int | None
    refreshed: float | None
    ended: float | None
    compacted_at: float | None


def live_caches(ledger: LedgerReader) -> list[LiveCache]:
    """Only Claude's, since no other server says how long it keeps one."""
    now = time.time()
    recent = f"""SELECT DISTINCT session, agent FROM sums WHERE last >= ? AND source IS NULL
        ORDER BY last DESC LIMIT {_MOST_CONVERSATIONS}"""
    caches = []
    for session, agent in ledger.db.execute(recent, (now - ONE_HOUR,)).fetchall():
        use = next(select(ledger.db, _LastUse, _LAST_USE, {"session": session, "agent": agent}), None)
        if use is None or not use.tariff.by_claude:
            continue
        is_a_finished_subagent = agent != MAIN and use.waiting == Waiting.USER
        if is_a_finished_subagent or max(use.ended or 0, use.compacted_at or 0) > use.started:
            continue
        expires = max(use.started, use.refreshed or 0) + (use.lifetime or FIVE_MINUTES)
        if expires > now:
            lapse = _cost_of_a_lapse(ledger, use)
            caches.append(LiveCache(session, agent, expires, use.tokens, lapse, bool(use.by_companion)))
    return caches


def _cost_of_a_lapse(ledger: LedgerReader, use: _LastUse) -> float | None:
    rates = ledger.prices.rates(use.tariff)
    if rates is None:
        return None
    return rates.lost(use.tokens, use.tokens, use.tokens if use.lifetime == ONE_HOUR else 0)


def latest_session(ledger: LedgerReader) -> str | None:
    row = ledger.db.execute("SELECT session FROM sums WHERE source IS NULL ORDER BY last DESC LIMIT 1").fetchone()
    return str(row[0]) if row else None


def is_subscriber(ledger: LedgerReader) -> bool:
    query = "SELECT max(credential) FROM sessions WHERE session = ?"
    (credential,) = ledger.db.execute(query, (latest_session(ledger),)).fetchone()
    return billing_of_login(credential) is Billing.BY_A_PLAN


def others_than_anthropic(ledger: LedgerReader) -> list[str]:
    """The other servers of the last week. Where a server was not seen, its model stands in."""
    query = "SELECT * FROM sums WHERE last >= ? AND source IS NULL GROUP BY model, server ORDER BY max(last) DESC"
    names = []
    for used in select(ledger.db, PricedRow, query, (time.time() - _WEEK,)):
        server = recorded_server(used.server, used.kind)
        if used.server and not server.is_anthropic:
            names.append(server.label)
        elif used.model and not used.tariff.by_claude:
            names.append(used.model)
    return list(dict.fromkeys(names))
