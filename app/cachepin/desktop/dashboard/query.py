"""What the user has asked to see, and which sessions that is."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cachepin.desktop.dashboard import figures
from cachepin.desktop.dashboard.period import Period
from cachepin.desktop.widgets.labelled import Labelled
from cachepin.ledger.read.limits import LimitUse
from cachepin.operations.titles import session_title
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import CostPart
from cachepin.usage.coverage import Days
from cachepin.usage.groups import Group, Grouping, Keys
from cachepin.usage.report import Report, SessionReport

LIVE_SECONDS = 300
"""A session counts as live for this long after a request, even if we cannot tell how long its cache lasts."""

_DOLLARS_PER_UNPRICED_TOKEN = 1e-9  # far below any real price, so that unpriced losses sort below priced ones


class Filter(Labelled):
    ALL = "All sessions"
    LIVE = "Live"
    WITH_REBUILDS = "With rebuilds"
    WITH_SUBAGENTS = "With subagents"


class Order(Labelled):
    TITLE = "By title"
    PROJECT = "By project"
    COST = "By cost"
    HIT_RATIO = "By hit ratio"
    LOSS = "By loss"
    LAST_USE = "By last use"

    @property
    def is_alphabetical(self) -> bool:
        return self in (Order.TITLE, Order.PROJECT)


@dataclass(frozen=True)
class Focus:
    """The figure on the overview whose sessions are wanted. With nothing but a label, it is the whole cost."""

    label: str
    by: tuple[Grouping, ...] = ()
    keys: Keys = ()
    part: CostPart | None = None
    limit: str | None = None

    @classmethod
    def on_a_group(cls, group: Group, *by: Grouping) -> "Focus":
        return cls(", ".join(f"{one.label}: {name}" for one, name in zip(by, group.names, strict=True)), by, group.keys)

    @classmethod
    def on_a_part(cls, part: CostPart) -> "Focus":
        return cls(f"Cost of {part.label.lower()}", part=part)


@dataclass(frozen=True)
class Query:
    period: Period = Period.WEEK
    chosen_days: Days | None = None
    source: str | None = None
    project: str | None = None
    by: tuple[Grouping, ...] = (Grouping.PROJECT,)
    focus: Focus = Focus("")
    search: str = ""
    only: Filter = Filter.ALL
    order: Order = Order.LAST_USE
    descending: bool = True


class Weighed(NamedTuple):
    """A session, with its part in the figure that is in focus."""

    report: SessionReport
    amount: float
    figure: str


def focused(report: Report, limits: Sequence[LimitUse], focus: Focus) -> list[Weighed]:
    if focus.limit:
        takers = [taker for use in limits if use.limit.name == focus.limit for taker in use.takers]
        return [Weighed(taker.session, taker.share, formatting.share(taker.share)) for taker in takers]
    measure = report.measure
    sessions = report.within(focus.by, focus.keys).sessions if focus.by else report.sessions
    if focus.part is None:
        return [Weighed(one, measure.amount(one.totals), figures.used(one.totals, measure)) for one in sessions]
    amounts = [(session, measure.parts(session.totals).get(focus.part, 0)) for session in sessions]
    return [Weighed(session, amount, measure.figure(amount)) for session, amount in amounts if amount > 0]


def select_sessions(sessions: list[Weighed], query: Query, still_cached: Collection[str]) -> list[Weighed]:
    """The sessions that match, in order. The live ones come first, unless the order is by cost."""
    search_words = query.search.casefold().split()
    if search_words:
        sessions = [session for session in sessions if _has_all(search_words, session.report)]
    ordered = sorted(sessions, key=lambda session: _sort_key(session, query.order), reverse=query.descending)

    live_since = time.time() - LIVE_SECONDS
    first = []
    others = []
    for session in ordered:
        is_live = session.report.id in still_cached or session.report.last > live_since
        if not _passes(query.only, session.report, is_live):
            continue
        if is_live and query.order is not Order.COST:
            first.append(session)
        else:
            others.append(session)
    return first + others


def _has_all(search_words: list[str], session: SessionReport) -> bool:
    names = [session_title(session), session.project or "", session.id]
    names += [agent.label for agent in session.agents]
    text = " ".join(names).casefold()
    return all(word in text for word in search_words)


def _passes(only: Filter, session: SessionReport, is_live: bool) -> bool:
    match only:
        case Filter.ALL:
            return True
        case Filter.LIVE:
            return is_live
        case Filter.WITH_REBUILDS:
            return session.totals.rebuilds > 0
        case Filter.WITH_SUBAGENTS:
            return len(session.agents) > 1


def _sort_key(weighed: Weighed, order: Order) -> str | float:
    session = weighed.report
    totals = session.totals
    match order:
        case Order.TITLE:
            return session_title(session).casefold()
        case Order.PROJECT:
            return session.project_name.casefold()
        case Order.COST:
            return weighed.amount
        case Order.HIT_RATIO:
            return totals.hit_ratio or 0
        case Order.LOSS:
            return totals.lost_usd or totals.lost_tokens * _DOLLARS_PER_UNPRICED_TOKEN
        case Order.LAST_USE:
            return session.last
