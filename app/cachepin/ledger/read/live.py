"""The sessions that are going on."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from cachepin.diagnosis.advice import advice_for
from cachepin.diagnosis.causes import Cause, Detail
from cachepin.ledger.columns import select
from cachepin.ledger.days import the_present
from cachepin.ledger.derive.sums import CONVERSATION
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.tariffs import LIFETIME, TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, MAIN
from cachepin.messages.choices import FAST, STANDARD, CacheKey
from cachepin.messages.models import FIVE_MINUTES, ONE_HOUR
from cachepin.messages.waiting import Waiting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.state import State, first_prompt_of
from cachepin.servers.server import Billing, billing_of_login, recorded_server
from cachepin.usage.health import LiveCache

_CALLS = f"FROM calls WHERE {CONVERSATION} AND started <= :latest"
_OWN_CALLS = f"{_CALLS} AND request_class IS NOT '{AUXILIARY}'"
# Where the server took several steps, as with an advisor, the counts are sums and the prompt is the last step's.
_LAST_USE = f"""SELECT started, min(read + creation, ifnull(prompt, read + creation)) AS tokens, {TARIFF},
    waiting, by_companion, requested_model, effort, client,
    (SELECT max(started) {_CALLS} AND refresh AND read > 0) AS refreshed,
    (SELECT max(time) FROM session_ends WHERE session = :session AND time <= :latest) AS ended,
    (SELECT max(time) FROM compactions WHERE {CONVERSATION} AND time <= :latest) AS compacted_at,
    EXISTS (SELECT 1 {_OWN_CALLS} AND creation_1h > 0) AS had_an_hour,
    (SELECT {LIFETIME} {_OWN_CALLS} AND creation > later_writes ORDER BY started DESC LIMIT 1) AS lifetime
    {_OWN_CALLS} AND read + creation > 0 ORDER BY started DESC LIMIT 1"""
_FIRST_PROMPT = f"SELECT read + creation {_OWN_CALLS} AND read + creation > 0 ORDER BY started LIMIT 1"
_LATEST_LOGIN = """SELECT credential FROM sums CROSS JOIN sessions USING (session)
    WHERE last BETWEEN ? AND ? AND source IS NULL AND credential NOT NULL ORDER BY last DESC LIMIT 1"""
_CHOICES = "SELECT setting, value FROM choices WHERE session = ? AND time > ? AND time <= ? ORDER BY time"
_LATEST_SESSION = """SELECT session FROM (
        SELECT * FROM (
            SELECT session, last FROM sums WHERE source IS NULL AND last <= :latest ORDER BY last DESC LIMIT 1
        )
        UNION ALL
        SELECT session, (
            SELECT max(started) FROM calls WHERE session = sums.session AND agent = sums.agent AND started <= :latest
        ) FROM sums WHERE source IS NULL AND last > :latest
    ) ORDER BY last DESC LIMIT 1"""
_MOST_CONVERSATIONS = 200
_DAY = 86400
_WEEK = 7 * _DAY


class _LastUse(PricedRow):
    started: float
    tokens: int
    waiting: str | None
    by_companion: bool
    lifetime: int | None
    had_an_hour: bool
    refreshed: float | None
    ended: float | None
    compacted_at: float | None
    requested_model: str | None
    effort: str
    client: str | None

    @property
    def key(self) -> CacheKey:
        speed = FAST if self.fast else STANDARD
        return CacheKey(self.model, self.requested_model or "", self.effort, speed, self.client or "")


def live_caches(ledger: LedgerReader, told: Mapping[str, Mapping[str, str]] = {}) -> list[LiveCache]:
    """Only Claude's, since no other server says how long it keeps one.

    `told` has, by session, the settings that the client itself has just named.
    """
    now = time.time()
    latest = the_present()
    recent = f"""SELECT DISTINCT session, agent FROM sums WHERE last >= ? AND source IS NULL
        ORDER BY last DESC LIMIT {_MOST_CONVERSATIONS}"""
    caches = []
    for session, agent in ledger.db.execute(recent, (now - ONE_HOUR,)).fetchall():
        conversation = {"session": session, "agent": agent, "latest": latest}
        use = next(select(ledger.db, _LastUse, _LAST_USE, conversation), None)
        if use is None or not use.tariff.by_claude:
            continue
        is_a_finished_subagent = agent != MAIN and use.waiting == Waiting.USER
        if is_a_finished_subagent or max(use.ended or 0, use.compacted_at or 0) > use.started:
            continue
        chosen = dict(ledger.db.execute(_CHOICES, (session, use.started, latest)))
        if agent == MAIN and not use.key.fits({**chosen, **told.get(session, {})}):
            continue
        expires = max(use.started, use.refreshed or 0) + (use.lifetime or FIVE_MINUTES)
        if expires > now:
            lapse = _cost_of_a_lapse(ledger, use)
            lost_its_hour = bool(use.had_an_hour) and use.lifetime == FIVE_MINUTES
            caches.append(LiveCache(session, agent, expires, use.tokens, lapse, bool(use.by_companion), lost_its_hour))
    return caches


def _cost_of_a_lapse(ledger: LedgerReader, use: _LastUse) -> float | None:
    rates = ledger.prices.rates(use.tariff)
    lifetime = Lifetime.LONG if use.lifetime == ONE_HOUR else Lifetime.SHORT
    return lifetime.cost_of_a_lapse(rates, use.tokens) if rates else None


class LatestTurn(NamedTuple):
    state: State
    client: str | None


def latest_turn(ledger: LedgerReader, cache: LiveCache) -> LatestTurn | None:
    """None where the model has no price."""
    conversation = {"session": cache.session, "agent": cache.agent, "latest": the_present()}
    use = next(select(ledger.db, _LastUse, _LAST_USE, conversation))
    rates = ledger.prices.rates(use.tariff)
    if rates is None:
        return None
    now = time.time()
    lifetime = Lifetime.LONG if use.lifetime == ONE_HOUR else Lifetime.SHORT
    (first_request,) = ledger.db.execute(_FIRST_PROMPT, conversation).fetchone()
    state = State(
        tokens=cache.tokens,
        readable=cache.tokens,
        rates=rates,
        lifetime=lifetime,
        situation=None,
        waited=now - use.started,
        age=now - (cache.expires - lifetime.seconds),
        first_prompt=first_prompt_of(first_request),
        is_between_turns=use.waiting == Waiting.USER,
    )
    return LatestTurn(state, use.client)


def latest_session(ledger: LedgerReader) -> str | None:
    row = ledger.db.execute(_LATEST_SESSION, {"latest": the_present()}).fetchone()
    return str(row[0]) if row else None


def lifetime_warnings(ledger: LedgerReader) -> list[str]:
    """For a day after a cache expired because its hour was not granted."""
    query = """SELECT 1 FROM rebuilds CROSS JOIN calls USING (id)
        WHERE rebuilds.started BETWEEN ? AND ? AND detail = ? AND source IS NULL"""
    found = ledger.db.execute(query, (time.time() - _DAY, the_present(), Detail.HOUR_NOT_GRANTED)).fetchone()
    return [advice_for(Cause.EXPIRED, Detail.HOUR_NOT_GRANTED)] if found else []


def is_subscriber(ledger: LedgerReader) -> bool:
    """Where the latest session does not show its login, a limit that was seen does, or an earlier session."""
    query = "SELECT max(credential) FROM sessions WHERE session = ?"
    (credential,) = ledger.db.execute(query, (latest_session(ledger),)).fetchone()
    if credential is None and ledger.plan_use() is not None:
        return True
    if credential is None:
        (credential,) = ledger.db.execute(_LATEST_LOGIN, (time.time() - _WEEK, the_present())).fetchone() or (None,)
    return billing_of_login(credential) is Billing.BY_SUBSCRIPTION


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
