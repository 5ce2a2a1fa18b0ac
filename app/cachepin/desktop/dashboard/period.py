"""The stretch of time that the window shows."""

import math
import time
from datetime import date, datetime, timedelta
from typing import NamedTuple

from cachepin.desktop.widgets.labelled import Labelled
from cachepin.usage.coverage import Days

_DAY = 86400


class Period(Labelled):
    TODAY = "Today"
    WEEK = "Last 7 days"
    MONTH = "Last 30 days"
    THIS_MONTH = "This month"
    LAST_MONTH = "Last month"
    ALL_TIME = "All time"
    CHOSEN = "Choose dates…"


_DAYS_BACK = {Period.WEEK: 7, Period.MONTH: 30}
"""Counted from this moment, as the commands count `--since 7d`."""


class Span(NamedTuple):
    since: float = 0
    until: float = math.inf
    before: tuple[float, float] | None = None
    """As long a stretch just before it. While a day is under way, that one ends at the same time of day."""

    @classmethod
    def of(cls, period: Period, chosen: Days | None) -> "Span":
        today = date.today()
        if period in _DAYS_BACK:
            seconds = _DAYS_BACK[period] * _DAY
            since = time.time() - seconds
            return cls(since, before=(since - seconds, since))
        if period is Period.TODAY:
            return cls._of_days(Days(today, today))
        if period is Period.THIS_MONTH:
            return cls._of_days(Days(today.replace(day=1), today))
        if period is Period.LAST_MONTH:
            last = today.replace(day=1) - timedelta(days=1)
            return cls._of_days(Days(last.replace(day=1), last))
        if period is Period.CHOSEN and chosen:
            return cls._of_days(chosen)
        return cls()

    @classmethod
    def _of_days(cls, days: Days) -> "Span":
        count = days.size
        since = _midnight(days.first)
        earlier = _midnight(days.first - timedelta(days=count))
        before = (earlier, min(since, earlier + time.time() - since))
        return cls(since, _midnight(days.last + timedelta(days=1)), before)


def _midnight(day: date) -> float:
    return datetime(max(day.year, 1971), day.month, day.day).timestamp()  # Windows knows no earlier ones
