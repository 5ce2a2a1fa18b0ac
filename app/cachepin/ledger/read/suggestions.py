"""The prompt suggestions that a history shows. Each reads the whole context once more, when a turn has ended.

No request says that it is one. Those that the proxy or the companion saw are known by what they read, and the others
by what the client's own total has read beyond the calls that we know.
"""

import math
from collections import Counter

from cachepin.ledger.columns import select
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.caller import AUXILIARY, COMPACTION, MAIN
from cachepin.messages.waiting import Waiting
from cachepin.savings.receipts import Receipt, no_suggestions_receipt

_MONTH = 30 * 86400
_IS_A_STEP = f"agent = '{MAIN}' AND read + creation > 0 AND NOT extra AND request_class IS NOT '{AUXILIARY}'"
_IN_THE_PERIOD = "last >= :since AND first < :until"
_UNLISTED = f"SELECT session, model, sum(read) FROM sums WHERE unlisted AND read AND {_IN_THE_PERIOD} GROUP BY 1, 2"
_SEEN = f"""SELECT side.session, step.model, sum(side.read) FROM calls AS side CROSS JOIN calls AS step ON step.id = (
        SELECT id FROM calls WHERE session = side.session AND {_IS_A_STEP} AND started < side.started
        ORDER BY started DESC LIMIT 1)
    WHERE side.session IN (SELECT session FROM sums WHERE side_requests AND NOT refresh AND {_IN_THE_PERIOD})
    AND side.agent = '{MAIN}' AND side.started >= :since AND side.started < :until
    AND side.request_class = '{AUXILIARY}' AND NOT side.refresh
    AND step.waiting = '{Waiting.USER}' AND side.read BETWEEN 0.9 * step.prompt AND 1.1 * step.prompt
    GROUP BY 1, 2"""
# A compaction whose request we did not see is in the client's total too, and has read the context before it.
_UNSEEN_COMPACTIONS = f"""SELECT step.session, step.model, sum(step.prompt)
    FROM compactions CROSS JOIN calls AS step ON step.id = (
        SELECT id FROM calls WHERE session = compactions.session AND {_IS_A_STEP} AND started < time
        ORDER BY started DESC LIMIT 1)
    WHERE compactions.agent = '{MAIN}' AND time >= :since AND time < :until AND step.request_class IS NOT '{COMPACTION}'
    GROUP BY 1, 2"""
_TURN_ENDS = f"""SELECT session, read + creation AS tokens, {TARIFF} FROM calls
    WHERE session = :session AND {_IS_A_STEP} AND waiting = '{Waiting.USER}'
    AND started >= :since AND started < :until"""
_OWN_SESSIONS = f"SELECT DISTINCT session FROM sums WHERE source IS NULL AND {_IN_THE_PERIOD}"

SessionAndModel = tuple[str, str]


class _TurnEnd(PricedRow, gc=False):
    session: str
    tokens: int


def _tokens(ledger: LedgerReader, query: str, since: float, until: float) -> Counter[SessionAndModel]:
    rows = ledger.db.execute(query, {"since": since, "until": until})
    return Counter({(session, model): tokens for session, model, tokens in rows})


def _turn_ends(ledger: LedgerReader, session: str, since: float, until: float) -> list[_TurnEnd]:
    return list(select(ledger.db, _TurnEnd, _TURN_ENDS, {"session": session, "since": since, "until": until}))


def share_of_turns_with_a_suggestion(ledger: LedgerReader, since: float, until: float) -> dict[SessionAndModel, float]:
    unlisted = _tokens(ledger, _UNLISTED, since, until) - _tokens(ledger, _UNSEEN_COMPACTIONS, since, until)
    read = unlisted + _tokens(ledger, _SEEN, since, until)
    shares = {}
    for (session, model), tokens in read.items():
        contexts = sum(end.tokens for end in _turn_ends(ledger, session, since, until) if end.model == model)
        if contexts:
            shares[session, model] = min(1.0, tokens / contexts)
    return shares


def _turns_and_their_cost(ledger: LedgerReader, since: float, until: float) -> tuple[int, float, float]:
    """The turns, what a suggestion after each would have cost, and what those that were made did cost."""
    shares = share_of_turns_with_a_suggestion(ledger, since, until)
    turns = 0
    possible = 0.0
    made = 0.0
    for (session,) in ledger.db.execute(_OWN_SESSIONS, {"since": since, "until": until}).fetchall():
        for end in _turn_ends(ledger, session, since, until):
            rates = ledger.prices.rates(end.tariff)
            if rates is not None:
                turns += 1
                possible += rates.cost(read=end.tokens)
                made += rates.cost(read=end.tokens) * shares.get((session, end.model), 0)
    return turns, possible, made


def read_no_suggestions_receipt(ledger: LedgerReader, switched_off_at: float) -> Receipt | None:
    _, possible_before, made_before = _turns_and_their_cost(ledger, switched_off_at - _MONTH, switched_off_at)
    turns, possible, made = _turns_and_their_cost(ledger, switched_off_at, math.inf)
    if not turns or not possible_before:
        return None
    return no_suggestions_receipt(turns, possible * made_before / possible_before - made)
