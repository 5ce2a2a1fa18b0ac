"""What the user has asked to see, and which sessions that is."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from cachepin.actions.titles import session_title
from cachepin.analysis.report import SessionReport
from cachepin.desktop.labelled import Labelled

LIVE_SECONDS = 300
"""A session counts as live for this long after a request, even if we cannot tell how long its cache lasts."""

_DOLLARS_PER_UNPRICED_TOKEN = 1e-9  # far below any real price, so that unpriced losses sort below priced ones


class Period(Labelled):
    TODAY = "Today"
    WEEK = "Last 7 days"
    MONTH = "Last 30 days"
    ALL_TIME = "All time"

    @property
    def start(self) -> float:
        """A period starts at midnight, and today is one of its days."""
        if self is Period.ALL_TIME:
            return 0
        days = {Period.TODAY: 1, Period.WEEK: 7, Period.MONTH: 30}[self]
        first_day = date.today() - timedelta(days=days - 1)
        return datetime(first_day.year, first_day.month, first_day.day).timestamp()


class Filter(Labelled):
    ALL = "All sessions"
    LIVE = "Live"
    WITH_REBUILDS = "With rebuilds"
    WITH_SUBAGENTS = "With subagents"


class Order(Labelled):
    TITLE = "By title"
    PROJECT = "By project"
    REQUESTS = "By requests"
    HIT_RATIO = "By hit ratio"
    LOSS = "By loss"
    LAST_USE = "By last use"

    @property
    def is_alphabetical(self) -> bool:
        return self in (Order.TITLE, Order.PROJECT)


@dataclass(frozen=True)
class Query:
    period: Period = Period.WEEK
    search: str = ""
    only: Filter = Filter.ALL
    order: Order = Order.LAST_USE
    descending: bool = True


def select_sessions(sessions: list[SessionReport], query: Query, still_cached: Collection[str]) -> list[SessionReport]:
    """The sessions that match, in order. The live ones come first in every order."""
    search_words = query.search.casefold().split()
    if search_words:
        sessions = [session for session in sessions if _has_all(search_words, session)]
    ordered = sorted(sessions, key=lambda session: _sort_key(session, query.order), reverse=query.descending)

    live_since = time.time() - LIVE_SECONDS
    live = []
    others = []
    for session in ordered:
        is_live = session.id in still_cached or session.last > live_since
        if not _passes(query.only, session, is_live):
            continue
        if is_live:
            live.append(session)
        else:
            others.append(session)
    return live + others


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


def _sort_key(session: SessionReport, order: Order) -> str | float:
    totals = session.totals
    match order:
        case Order.TITLE:
            return session_title(session).casefold()
        case Order.PROJECT:
            return session.project_name.casefold()
        case Order.REQUESTS:
            return totals.requests
        case Order.HIT_RATIO:
            return totals.hit_ratio or 0
        case Order.LOSS:
            return totals.lost_usd or totals.lost_tokens * _DOLLARS_PER_UNPRICED_TOKEN
        case Order.LAST_USE:
            return session.last
