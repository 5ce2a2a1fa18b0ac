"""What each run of the client added to its session's running total, and in which stretch of time."""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from cachepin.ledger.columns import select
from cachepin.messages.running_total import RunningTotal

_SLACK_SECONDS = 1
_TOTALS = """SELECT * FROM running_totals WHERE session = :session
    OR began IN (SELECT began FROM running_totals WHERE session = :session AND began > 0) ORDER BY session, written"""


class Counts(NamedTuple):
    input: int = 0
    read: int = 0
    creation: int = 0
    creation_1h: int = 0
    output: int = 0
    web_searches: int = 0

    def plus(self, other: "Counts") -> "Counts":
        return Counts(*(own + more for own, more in zip(self, other, strict=True)))

    def beyond(self, other: "Counts") -> "Counts":
        return Counts(*(max(0, own - less) for own, less in zip(self, other, strict=True)))

    def covers(self, other: "Counts") -> bool:
        """Writes are not always split by their lifetime."""
        return not any(other.beyond(self)._replace(creation_1h=0))


class Run(NamedTuple):
    used: Mapping[str, Counts]
    """By the name that the client asked for."""
    splits_writes: bool
    since: float
    """The calls from here on are its own, unless a run in between was killed and left no total."""
    surely_since: float
    written: float
    until: float


class _State(NamedTuple):
    """All the models of one `cost-state` row."""

    row: RunningTotal
    counts: dict[str, Counts]

    def grew_from(self, earlier: "_State") -> bool:
        has_all_of_it = all(self.counts.get(model, Counts()).covers(used) for model, used in earlier.counts.items())
        return has_all_of_it and self.row.began == earlier.row.began


def runs_of(db: sqlite3.Connection, session: str) -> Iterator[Run]:
    states = list(_states(select(db, RunningTotal, _TOTALS, {"session": session})))
    own = [state for state in states if state.row.session == session]
    if not own:
        return
    query = "SELECT ifnull(min(started), ?) FROM calls WHERE session = ?"
    (forked,) = db.execute(query, (own[0].row.written, session)).fetchone()
    of_parents = [state for state in states if state.row.session != session and state.row.written < forked]
    of_parents.sort(key=lambda state: state.row.written)
    for index, state in enumerate(own):
        row = state.row
        base = next((earlier for earlier in reversed(of_parents + own[:index]) if state.grew_from(earlier)), None)
        since = (own[index - 1].row.next_run or 0) if index else 0
        if row.began <= row.written:
            since = max(since, row.began - _SLACK_SECONDS)
        if base is None and index == 0 and of_parents:
            continue  # a fork, and how much of its total it inherited is not known
        before = base.counts if base else {}
        seconds = row.seconds - (base.row.seconds if base else 0)
        yield Run(
            used={model: used.beyond(before.get(model, Counts())) for model, used in state.counts.items()},
            splits_writes=row.creation_1h is not None,
            since=since,
            surely_since=max(since, row.written - seconds - _SLACK_SECONDS) if seconds > 0 else since,
            written=row.written,
            until=row.next_run or math.inf,
        )


def _states(rows: Iterable[RunningTotal]) -> Iterator[_State]:
    for _, group in groupby(rows, lambda row: (row.session, row.written)):
        models = list(group)
        yield _State(models[0], {row.model: _counts_in(row) for row in models})


def _counts_in(row: RunningTotal) -> Counts:
    return Counts(row.input, row.read, row.creation, row.creation_1h or 0, row.output, row.web_searches)
