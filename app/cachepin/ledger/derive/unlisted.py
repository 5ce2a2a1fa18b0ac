"""What the client's own running total shows beyond the calls that we know one by one.

Titles, prompt suggestions and compactions leave no usage row. Their tokens become sums of their own, priced like
the run's other calls to that model, and shrink as another source brings those calls.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

from msgspec.structs import replace

from cachepin.ledger.branches import branch_of_a_call
from cachepin.ledger.columns import insert_into, select, values_of
from cachepin.ledger.days import day_of
from cachepin.ledger.derive.runs import Counts, Run, runs_of
from cachepin.ledger.derive.sums import Sum, sum_up
from cachepin.ledger.tariffs import TARIFF, PricedRow
from cachepin.messages.caller import MAIN
from cachepin.messages.models import claude_model
from cachepin.messages.running_total import RunningTotal
from cachepin.servers.figures import Meaning

_STORE_TOTAL = insert_into("running_totals", RunningTotal).replace("INSERT", "INSERT OR REPLACE")
# Its forks too, which inherit it.
_MARK_STALE = f"""INSERT INTO stale (session, agent, since)
    SELECT session, '{MAIN}', max(written) FROM running_totals WHERE session = :session OR began = nullif(:began, 0)
    GROUP BY session ON CONFLICT DO UPDATE SET since = min(since, excluded.since)"""
_CALLS = f"""SELECT id, agent, started, source, requested_model, meaning, in_total, on_wire, {TARIFF},
    {branch_of_a_call()} AS branch,
    NOT on_wire AND NOT by_companion AND NOT extra AS transcript_only,
    unfinished OR input IS NULL AS is_incomplete,
    ifnull(said_input, 0) AS input, ifnull(said_read, 0) AS read, ifnull(said_creation, 0) AS creation, creation_1h,
    ifnull(output, 0) AS output, web_searches
    FROM calls WHERE session = ? AND status < 300 ORDER BY started"""


class _Call(PricedRow, gc=False):
    """With its counts as the server gave them, which is how the client adds them up."""

    id: int
    agent: str
    started: float
    source: str | None
    requested_model: str | None
    branch: str
    meaning: int
    in_total: int
    on_wire: int
    transcript_only: int
    is_incomplete: int
    input: int
    read: int
    creation: int
    creation_1h: int
    output: int
    web_searches: int

    @property
    def counts(self) -> Counts:
        return Counts(self.input, self.read, self.creation, self.creation_1h, self.output, self.web_searches)


def store_running_total(db: sqlite3.Connection, total: RunningTotal) -> None:
    db.execute(_STORE_TOTAL, values_of(total))
    db.execute(_MARK_STALE, {"session": total.session, "began": total.began})


def reconcile(db: sqlite3.Connection, session: str) -> None:
    runs = list(runs_of(db, session))
    db.execute(f"DELETE FROM sums WHERE session = ? AND agent = '{MAIN}' AND unlisted", (session,))
    calls = list(select(db, _Call, _CALLS, (session,))) if runs else []
    if not calls:
        return
    in_a_total: set[int] = set()
    for run in runs:
        listed = _calls_in(run, calls)
        in_a_total.update(call.id for call in listed)
        latest = next((call for call in reversed(calls) if call.started < run.until), calls[0])
        sums = _unlisted_sums(session, run, listed, latest)
        db.executemany(insert_into("sums", Sum), map(values_of, sums))
    for call in calls:
        in_total = call.is_incomplete and call.id in in_a_total
        if in_total != call.in_total:
            db.execute("UPDATE calls SET in_total = ? WHERE id = ?", (in_total, call.id))
            sum_up(db, session, call.agent, call.started)


def _sum_of(counts: Iterable[Counts]) -> Counts:
    return reduce(Counts.plus, counts, Counts())


def _calls_in(run: Run, calls: Sequence[_Call]) -> list[_Call]:
    listed = [call for call in calls if run.since <= call.started < run.until]
    if _sum_of(run.used.values()).covers(_sum_of(call.counts for call in listed)):
        return listed
    return [call for call in listed if call.started >= run.surely_since]


def _unlisted_sums(session: str, run: Run, listed: Sequence[_Call], latest: _Call) -> Iterator[Sum]:
    used = defaultdict[object, Counts](Counts)
    names = {}
    for name, counts in run.used.items():
        used[_model(name)] = used[_model(name)].plus(counts)
        names[_model(name)] = name
    for model, calls in _by_model(listed, used).items():
        left = used[model].beyond(_sum_of(call.counts for call in calls))
        left = _without_cached_input(left, calls)
        if not run.splits_writes and (calls or [latest])[-1].creation_1h:
            left = left._replace(creation_1h=left.creation)
        if calls:
            yield from _spread(session, left, calls)
        elif any(left):
            # At another maker's server, Claude's names stand for whatever answers there.
            name = names[model] if latest.tariff.by_claude else latest.model
            like = replace(latest, model=name, started=run.written, tier=0, fast=False)
            yield _as_sum(session, left, like, 0)


def _without_cached_input(left: Counts, calls: Sequence[_Call]) -> Counts:
    """Where a stream opens with the whole prompt as input, the client counts that beside the cache's counts."""
    seen = [call for call in calls if call.on_wire and not call.tariff.by_claude]
    cached = sum(call.read + call.creation for call in seen)
    return left._replace(input=left.input - cached) if left.input >= cached else left


def _model(name: str) -> object:
    """The client may say `claude-opus-5[1m]`, or a cloud's name, where the reply says `claude-opus-5`."""
    return claude_model(name) or name.removesuffix("[1m]")


def _by_model(listed: Sequence[_Call], used: dict[object, Counts]) -> dict[object, list[_Call]]:
    """A gateway may answer under another name than was asked for. Such calls are taken for the most used model's."""
    calls: dict[object, list[_Call]] = {model: [] for model in used}
    strangers: list[_Call] = []
    for call in listed:
        spellings = [_model(name) for name in (call.model, call.requested_model) if name]
        known = next((model for model in spellings if model in calls), None)
        (strangers if known is None else calls[known]).append(call)
    room = {model: used[model].beyond(_sum_of(call.counts for call in calls[model])) for model in used}
    for call in strangers:
        model = max(room, key=lambda model: sum(room[model]))
        room[model] = room[model].beyond(call.counts)
        calls[model].append(call)
    return calls


def _spread(session: str, left: Counts, calls: Sequence[_Call]) -> Iterator[Sum]:
    """Over the days, rates and branches of the run's calls, as their prompts are. The client does not say when."""
    groups = defaultdict(list)
    for call in calls:
        groups[call.tariff, call.branch].append(call)
    weights = [1 + sum(call.input + call.read + call.creation for call in group) for group in groups.values()]
    weight_left = sum(weights)
    for group, weight in zip(groups.values(), weights, strict=True):
        part = Counts(*(count * weight // weight_left for count in left))
        left = left.beyond(part)
        weight_left -= weight
        yield _as_sum(session, part, group[-1], sum(call.transcript_only for call in group))


def _as_sum(session: str, counts: Counts, like: _Call, reconciled: int) -> Sum:
    uncached = counts.input
    if like.meaning == Meaning.CACHED_INSIDE_INPUT:
        uncached = max(0, uncached - counts.read - counts.creation)
    has_cache_figures = bool(counts.read or counts.creation)
    like = replace(like, day=day_of(like.started), unbilled=False)
    tariff = {name: getattr(like, name) for name in PricedRow.__struct_fields__}
    return Sum(
        **tariff,
        session=session,
        agent=MAIN,
        source=like.source,
        branch=like.branch,
        first=like.started,
        last=like.started,
        input=uncached or None,
        read=counts.read if has_cache_figures else None,
        creation=counts.creation or None,
        creation_1h=min(counts.creation_1h, counts.creation),
        output=counts.output or None,
        web_searches=counts.web_searches,
        measured=0 if like.meaning == Meaning.CACHE_NOT_REPORTED else uncached + counts.read + counts.creation,
        unlisted=1,
        reconciled=reconciled,
    )
