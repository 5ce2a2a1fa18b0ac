"""A server whose latest calls have all failed."""

import time
from collections import Counter, defaultdict

import msgspec

from cachepin.ledger.columns import select
from cachepin.ledger.days import the_present
from cachepin.ledger.read.reader import LedgerReader
from cachepin.messages.models import ONE_HOUR
from cachepin.servers.server import recorded_server

FAILURES_IN_A_ROW = 5
"""The client retries by itself, and fewer are a hiccup."""
_OVERLOADED = 529
_MOST_CALLS = 500
# A reply that the user interrupted says nothing about the server.
_LATEST = f"""SELECT started, server, status, dropped AS was_dropped FROM calls
        WHERE (session, agent) IN (SELECT session, agent FROM sums WHERE last >= :since AND source IS NULL)
        AND started BETWEEN :since AND :until AND NOT extra AND (status < 300 OR status >= 500)
        AND (dropped OR in_transcript OR NOT unfinished)
    UNION ALL
    SELECT DISTINCT time, NULL, status, FALSE FROM api_errors WHERE time BETWEEN :since AND :until AND status >= 500
    ORDER BY started DESC LIMIT {_MOST_CALLS}"""


class _Call(msgspec.Struct, gc=False):
    server: str | None
    """None where only a transcript saw it, so it may have been any."""
    status: int
    was_dropped: bool

    @property
    def failure(self) -> str | None:
        if self.status == _OVERLOADED:
            return "it is overloaded (529)"
        if self.status >= 500:
            return f"it gives error {self.status}"
        return "its replies break off" if self.was_dropped else None


def outage(ledger: LedgerReader) -> str | None:
    """In words. It is over with the first whole reply, or an hour after the last call."""
    period = {"since": time.time() - ONE_HOUR, "until": the_present()}
    failures: dict[str | None, Counter[str]] = defaultdict(Counter)
    answering: set[str | None] = set()
    for call in select(ledger.db, _Call, _LATEST, period):
        if call.failure is None and call.server is None:
            break
        if call.failure is None:
            answering |= {call.server, None}
        elif call.server not in answering:
            failures[call.server][call.failure] += 1
    for server in sorted(failures, key=lambda server: server is None):
        count = failures[server].total()
        if count >= FAILURES_IN_A_ROW:
            name = recorded_server(server).label if server else "the server"
            ((commonest, _),) = failures[server].most_common(1)
            return f"An outage at {name}: {commonest}, and the last {count:,} requests failed."
    return None
