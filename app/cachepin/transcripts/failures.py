"""Reads the rows in which the client notes a failed request. Of their text, only a status and a time are kept."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from cachepin.messages.failures import Failure, WindowName
from cachepin.transcripts.notes import opening_text
from cachepin.transcripts.rows import Row

_TOO_MANY_REQUESTS = 429
_SLACK_SECONDS = 3600
"""A reset is rounded to a whole hour."""
_STATUS = re.compile(r"API Error\W{1,3}(?:Repeated )?([45]\d\d)\b", re.ASCII)
# The limits of one model, of fast mode and of spending are none of the plan's two windows, and do not match.
_LIMIT = re.compile(
    r"(?:You.ve hit your|Claude(?: AI)?)? ?(?P<kind>session|5-hour|weekly|usage)? ?limit(?: reached)?\s*(?:[|·∙•.]|$)",
    re.IGNORECASE,
)
_KINDS = {"session": WindowName.FIVE_HOUR, "5-hour": WindowName.FIVE_HOUR, "weekly": WindowName.SEVEN_DAY}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_EPOCH = re.compile(r"\|(\d{10})\b", re.ASCII)
_RESET = re.compile(
    rf"resets?(?: at)? (?:(?P<month>{'|'.join(_MONTHS)}) (?P<day>\d\d?)(?:, \d{{4}})?(?:,| at) )?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))?\s?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]{1,64})\))?",
    re.IGNORECASE,
)


def failure_in(row: Row, session: str, time: float) -> Failure | None:
    text = opening_text(row)
    quota = row.quota_limits if isinstance(row.quota_limits, dict) else {}
    limit = _LIMIT.match(text)
    if quota.get("status") == "rejected" and quota.get("rateLimitType") in list(WindowName):
        name = WindowName(quota["rateLimitType"])
        resets = _within(name, time, quota.get("resetsAt")) or _within(name, time, _reset_in(text, time))
        return Failure(session, time, _TOO_MANY_REQUESTS, name.value, resets)
    if limit:
        return _limit_in_words(session, time, _KINDS.get((limit["kind"] or "").lower()), _reset_in(text, time))
    status = _status_of(row, text)
    return Failure(session, time, status) if status else None


def _limit_in_words(session: str, time: float, named: WindowName | None, resets: float | None) -> Failure:
    """Where the client does not name the window, it is the shortest that holds the reset."""
    name = named or next((name for name in WindowName if _within(name, time, resets)), None)
    if name is None:
        return Failure(session, time, _TOO_MANY_REQUESTS)
    return Failure(session, time, _TOO_MANY_REQUESTS, name.value, _within(name, time, resets))


def _within(name: WindowName, time: float, resets: object) -> float | None:
    if isinstance(resets, int | float) and time < resets <= time + name.seconds + _SLACK_SECONDS:
        return float(resets)
    return None


def _status_of(row: Row, text: str) -> int | None:
    status = row.error.get("status") if isinstance(row.error, dict) else row.api_error_status
    if isinstance(status, int) and 400 <= status < 600:
        return status
    said = _STATUS.match(text)
    return int(said[1]) if said else None


def _reset_in(text: str, time: float) -> float | None:
    """The first moment after `time` that the words can mean."""
    if epoch := _EPOCH.search(text):
        return float(epoch[1])
    said = _RESET.search(text)
    if said is None:
        return None
    hour = int(said["hour"]) % 12 + (12 if said["half"].lower() == "p" else 0)
    with suppress(ValueError, OverflowError, OSError):
        today = datetime.fromtimestamp(time, _zone(said["zone"]))
        today = today.replace(hour=hour, minute=int(said["minute"] or 0), second=0, microsecond=0)
        for days in range(9):
            day = today + timedelta(days=days)
            named = (_MONTHS.index(said["month"].lower()) + 1, int(said["day"])) if said["month"] else None
            if named in (None, (day.month, day.day)) and day.timestamp() > time:
                return day.timestamp()
    return None


def _zone(name: str | None) -> tzinfo | None:
    """None is this machine's, which is the one that the client names unless the machine has travelled."""
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(name) if name else None
    return None
