"""The user's history, as turns for the what-if replay."""

from typing import NamedTuple

from cachepin.analysis.prices import Tariff
from cachepin.analysis.replay import Lifetime, Turn, WhatIf, what_if
from cachepin.ledger.derive import TARIFF
from cachepin.ledger.reader import LedgerReader
from cachepin.messages.caller import MAIN
from cachepin.messages.models import is_claude


class Replays(NamedTuple):
    main: WhatIf
    subagents: WhatIf


def replay_history(ledger: LedgerReader, since: float) -> Replays:
    """Only Claude's priced calls take part: other servers have no lifetime to choose."""
    rows = ledger.db.execute(
        f"""SELECT c.session, c.agent, c.started, input, read, creation, creation_1h,
            iif(cause = 'expired' AND location IS NULL, lost_tokens, 0), cause = 'expired', {TARIFF}
        FROM calls AS c LEFT JOIN rebuilds USING (id)
        WHERE c.started >= ? AND read + creation > 0 AND ifnull(kind, 'anthropic') = 'anthropic' ORDER BY c.started""",
        (since,),
    )
    turns: dict[bool, list[Turn]] = {True: [], False: []}
    current: dict[bool, Lifetime] = {}
    last_start: dict[tuple[str, str], float] = {}
    for session, agent, started, uncached, read, creation, hour, lapsed, expired, *priced_as in rows:
        tariff = Tariff._make(priced_as)
        if is_claude(tariff.model) and (rates := ledger.price_of(tariff)):
            idle, last_start[session, agent] = started - last_start.get((session, agent), started), started
            shared = read + min(lapsed, creation)
            turns[agent == MAIN].append(
                Turn(read + creation, shared, idle, rates, uncached or 0, read if expired else 0)
            )
            if creation:
                current[agent == MAIN] = "1h" if hour else "5m"
    return Replays(*(what_if(turns[is_main], current.get(is_main)) for is_main in (True, False)))
