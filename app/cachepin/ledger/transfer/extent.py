"""The part of the ledger that an export is to hold."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

_SPANS = """SELECT session, min(started), max(started), max(started >= :since AND started < :until) FROM calls
    GROUP BY session"""


@dataclass(frozen=True)
class Extent:
    since: float = 0
    until: float = math.inf
    sessions: Collection[str] | None = None
    """None for all."""

    def holds(self, moment: float) -> bool:
        return self.since <= moment < self.until


EVERYTHING = Extent()


@dataclass(frozen=True)
class ChosenSessions:
    with_calls: set[str]
    with_totals: set[str]
    """The client's running total would count calls that are left out: the session's own, or those before a fork."""


def choose_sessions(db: sqlite3.Connection, extent: Extent) -> ChosenSessions:
    with_calls = set()
    whole = set()
    for session, first, last, has_calls in db.execute(_SPANS, {"since": extent.since, "until": extent.until}):
        if has_calls and (extent.sessions is None or session in extent.sessions):
            with_calls.add(session)
            if extent.holds(first) and extent.holds(last):
                whole.add(session)

    forks = defaultdict(set)
    for session, began, written in db.execute("SELECT session, began, written FROM running_totals"):
        forks[began or session].add(session)
        if not extent.holds(written):
            whole.discard(session)
    cut = {session for related in forks.values() if not related <= whole for session in related}
    return ChosenSessions(with_calls, whole - cut)
