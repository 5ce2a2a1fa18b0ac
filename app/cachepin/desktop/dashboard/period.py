"""Stretches of the user's calendar."""

import math
import time
from datetime import date, datetime, timedelta
from typing import NamedTuple

from cachepin.desktop.widgets.labelled import Labelled


class Period(Labelled):
    TODAY = "Today"
    WEEK = "Last 7 days"
    MONTH = "Last 30 days"
    THIS_MONTH = "This month"
    ALL_TIME = "All time"
    CHOSEN = "Choose dates…"


class Days(NamedTuple):
    """Both ends are included. No first day is all time, and no last day is up to now."""

    first: date | None = None
    last: date | None = None

    @classmethod
    def of(cls, period: Period) -> "Days":
        today = date.today()
        counts = {Period.TODAY: 1, Period.WEEK: 7, Period.MONTH: 30, Period.THIS_MONTH: today.day}
        return cls(today - timedelta(days=counts[period] - 1)) if period in counts else cls()

    @property
    def since(self) -> float:
        return _midnight(self.first) if self.first else 0

    @property
    def until(self) -> float:
        return _midnight(self.last + timedelta(days=1)) if self.last else math.inf

    @property
    def before(self) -> tuple[float, float] | None:
        """As many days just before these. While the last is under way, that stretch ends at the same time of day."""
        if self.first is None:
            return None
        count = ((self.last or date.today()) - self.first).days + 1
        since = _midnight(self.first - timedelta(days=count))
        return since, min(self.since, since + time.time() - self.since)


def _midnight(day: date) -> float:
    return datetime(max(day.year, 1971), day.month, day.day).timestamp()  # Windows knows no earlier ones
