"""The user's history, as turns for the what-if replay."""

from typing import NamedTuple

from cachepin.analysis.causes import Cause
from cachepin.analysis.replay import Lifetime, Turn, WhatIf, what_if
from cachepin.ledger.columns import select
from cachepin.ledger.reader import LedgerReader
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.caller import MAIN


class Replays(NamedTuple):
    main: WhatIf
    subagents: WhatIf


class _Call(PricedRow, gc=False):
    session: str
    agent: str
    started: float
    input: int | None
    read: int
    creation: int
    creation_1h: int
    cause: str | None
    location: str | None
    lost_tokens: int | None


def replay_history(ledger: LedgerReader, since: float) -> Replays:
    """Only Claude's priced calls take part: other servers have no lifetime to choose."""
    query = f"""SELECT calls.session, calls.agent, calls.started, input, read, creation, creation_1h,
            cause, location, lost_tokens, {TARIFF}
        FROM calls LEFT JOIN rebuilds USING (id)
        WHERE calls.started >= ? AND read + creation > 0 ORDER BY calls.started"""
    calls = [call for call in select(ledger.db, _Call, query, (since,)) if call.tariff.by_claude]
    main = [call for call in calls if call.agent == MAIN]
    subagents = [call for call in calls if call.agent != MAIN]
    return Replays(_replay(ledger, main), _replay(ledger, subagents))


def _replay(ledger: LedgerReader, calls: list[_Call]) -> WhatIf:
    turns = []
    current: Lifetime | None = None
    last_start: dict[tuple[str, str], float] = {}
    for call in calls:
        rates = ledger.prices.rates(call.tariff)
        if rates is None:
            continue
        idle = call.started - last_start.get((call.session, call.agent), call.started)
        last_start[call.session, call.agent] = call.started
        expired = call.cause == Cause.EXPIRED
        shared = call.read
        if expired and call.location is None:
            shared += min(call.lost_tokens or 0, call.creation)
        kept = call.read if expired else 0
        turns.append(Turn(call.read + call.creation, shared, idle, rates, call.input or 0, kept))
        if call.creation:
            current = Lifetime.LONG if call.creation_1h else Lifetime.SHORT
    return what_if(turns, current)
