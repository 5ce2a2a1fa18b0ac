"""The plain line of a large session, and the warning when money is about to be lost."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from cachepin.pricing import formatting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.before_reset import expiry_before_reset
from cachepin.service.companion.session_view import SessionView
from cachepin.usage.limits import Limit

_WARNING_SECONDS = {Lifetime.SHORT: 60, Lifetime.LONG: 300}


class Line(NamedTuple):
    plain: str | None = None
    warning: str | None = None


def session_line(view: SessionView | None, limits: Sequence[Limit], *, above: int, may_be_kept_warm: bool) -> Line:
    near = [limit.state for limit in limits if limit.deserves_a_warning]
    line = Line()
    if view is not None and (near or view.state.tokens >= above):
        line = _about_the_cache(view, limits, may_be_kept_warm=may_be_kept_warm)
    parts = [*near, line.plain] if line.plain else near
    return Line(" · ".join(parts) or None, line.warning)


def seconds_until_the_line_changes(view: SessionView) -> float | None:
    return None if view.has_expired or view.is_given_up else view.state.seconds_left % 60 + 0.1


def time_left(view: SessionView) -> str:
    minutes = math.floor(view.state.seconds_left / 60)
    return f"{minutes} min" if minutes else "under a minute"


def _about_the_cache(view: SessionView, limits: Sequence[Limit], *, may_be_kept_warm: bool) -> Line:
    report = view.report
    state = view.state
    may_warn = view.is_costly and (report.idle or report.waiting_for is not None)
    if view.is_given_up:
        has_switched = report.choices_at_last_step not in (None, report.choices)
        warning = f"with the new model or mode, the next prompt rebuilds {view.rebuild}"
        return Line(warning=warning if may_warn and has_switched else None)
    if view.has_expired:
        expired = f"cache expired · the next prompt rebuilds {view.rebuild}"
        return Line(warning=expired) if may_warn else Line(expired)
    before_reset = expiry_before_reset(state, limits, time.time())
    if before_reset is not None:
        way_on = " Type /cachepin compact." if before_reset.should_compact else ""
        return Line(before_reset.sentence + way_on, "this cache expires before your limit resets")
    if may_warn and not may_be_kept_warm and state.seconds_left <= _WARNING_SECONDS[state.lifetime]:
        return Line(warning=f"cache expires soon, which would rebuild {view.rebuild} · /cachepin shows your choices")
    return Line(_while_all_is_well(view))


def _while_all_is_well(view: SessionView) -> str:
    parts = [f"{view.tokens} of context"]
    if view.shows_dollars:
        parts.append(f"{formatting.dollars(view.state.rates.cost(read=view.state.tokens))} a request to read")
    if not view.report.has_our_status_line:
        parts.append(f"cache warm for {time_left(view)}")
        if view.shows_dollars:
            parts.append(f"an expiry would cost {formatting.dollars(view.state.cost_of_a_lapse)}")
    return " · ".join(parts)
