"""Reads what the overview's suggestions are made from."""

from typing import NamedTuple

from cachepin.ledger.read.context import steps_of_large_conversations
from cachepin.ledger.read.reader import LedgerReader
from cachepin.ledger.read.replays import replay_history
from cachepin.savings.context import gain_of_compacting
from cachepin.savings.remedies import find_remedies
from cachepin.savings.suggestions import Suggestion, suggest

MOST_CALLS = 50_000
"""Replaying more would take many seconds."""


class Suggestions(NamedTuple):
    best_first: list[Suggestion]
    only_since: float | None
    """Where the period has too many calls, and only its latest were looked at."""


def read_suggestions(ledger: LedgerReader, since: float, until: float) -> Suggestions:
    only_since = _start_of_the_latest_calls(ledger, since, until)
    since = only_since or since
    remedies = find_remedies(ledger.rebuilds(since, until, losses_only=True), replay_history(ledger, since, until))
    gain = gain_of_compacting(steps_of_large_conversations(ledger, since, until))
    return Suggestions(suggest(remedies, gain), only_since)


def _start_of_the_latest_calls(ledger: LedgerReader, since: float, until: float) -> float | None:
    query = "SELECT first, requests FROM sums WHERE last >= ? AND first < ? ORDER BY last DESC"
    calls = 0
    for first, requests in ledger.db.execute(query, (since, until)):
        calls += requests
        if calls > MOST_CALLS and first > since:
            return float(first)
    return None
