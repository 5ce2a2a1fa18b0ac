"""The user's calendar days."""

import time
from datetime import datetime
from functools import lru_cache

_QUARTER_HOUR = 900
"""Every time zone begins its day on one."""
_CLOCK_SLACK_SECONDS = 300


@lru_cache(maxsize=64)
def _day_of_quarter_hour(quarter: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(quarter * _QUARTER_HOUR))


def day_of(moment: float) -> str:
    return _day_of_quarter_hour(moment // _QUARTER_HOUR)


def the_present() -> float:
    """Where a period that goes up to now ends. What is dated later was seen while the clock was ahead."""
    return time.time() + _CLOCK_SLACK_SECONDS


def start_of_day(moment: float) -> float:
    return datetime.fromisoformat(day_of(moment)).timestamp()
