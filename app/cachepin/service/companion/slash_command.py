"""`/cachepin`, inside Claude Code."""

import time
from collections.abc import Iterator

from cachepin.config.option_words import SUBSCRIPTION_TERMS
from cachepin.messages.models import ONE_HOUR
from cachepin.pricing import formatting
from cachepin.savings.actions.compact import COMPACT
from cachepin.savings.actions.refresh import REFRESH
from cachepin.service.companion.away import WayThrough, seconds_in, way_through
from cachepin.service.companion.observations import plan_limits
from cachepin.service.companion.ordering import Ordering
from cachepin.service.companion.protocol import CommandQuestion, Report
from cachepin.service.companion.session_line import time_left
from cachepin.service.companion.session_view import SessionView
from cachepin.service.companion.spending import SpendingGuard
from cachepin.service.options import LiveOptions

_USAGE = (
    "Type /cachepin, /cachepin compact, /cachepin away off, or /cachepin away with a length of up to a day, "
    "such as 45m, 1h or 1h30m."
)
_NO_CACHE = "This conversation has no cache at Claude at the moment."


class SlashCommand:
    """For one thread at a time."""

    def __init__(self, options: LiveOptions, guard: SpendingGuard, ordering: Ordering) -> None:
        self._options = options
        self._guard = guard
        self._ordering = ordering

    def answer(self, report: Report, question: CommandQuestion, view: SessionView | None, *, subscriber: bool) -> str:
        match question.arguments.lower().split():
            case []:
                lines = list(_spent(report, question, subscriber=subscriber))
                return "\n".join([*lines, *(self._overview(view) if view else [_NO_CACHE])])
            case ["compact"]:
                return self._compact(view) if view else _NO_CACHE
            case ["away", "off"]:
                self._guard.consent_for(report.session, 0)
                return "The break is over. Your usual options hold again."
            case ["away", *length] if seconds := seconds_in(" ".join(length) or "1h"):
                return self._away(view, seconds) if view else _NO_CACHE
        return _USAGE

    def _overview(self, view: SessionView) -> Iterator[str]:
        yield f"Context: {view.tokens}"
        if view.is_given_up:
            yield "Cache: of no use to the next request, since the model, a mode or the history has changed"
        elif view.has_expired:
            yield "Cache: expired"
        else:
            yield f"Cache: warm for {time_left(view)}"
        kept_until = self._guard.asked_for_until(view.report.session)
        if kept_until is not None and not view.has_expired and not view.is_given_up:
            yield f"You have asked to keep it warm until {_clock(kept_until)}. /cachepin away off ends that."
        yield "Your choices:"
        yield f"  Go on: {view.going_on}"
        if self._ordering.refusal(COMPACT, view.report, view.cache) is None:
            yield f"  /cachepin compact: {view.compacting}"
        if not view.has_expired and not view.is_given_up:
            yield f"  /cachepin away 1h: {self._way_through(view, ONE_HOUR).sentence}"
        yield f"  /clear: {view.starting_afresh}"

    def _compact(self, view: SessionView) -> str:
        refusal = self._ordering.refusal(COMPACT, view.report, view.cache)
        if refusal is not None:
            return refusal
        self._guard.consent_to_compact(view.report.session, view.cache)
        return f"Compacting {view.tokens}, and keeping what you typed. Esc cancels."

    def _away(self, view: SessionView, seconds: float) -> str:
        way = self._way_through(view, seconds)
        session = view.report.session
        self._guard.consent_for(session, seconds if way.action is REFRESH else 0)
        if way.action is COMPACT:
            self._guard.consent_to_compact(session, view.cache)
        answer = f"For a break until {_clock(time.time() + seconds)}, cachepin {way.sentence}"
        if way.action is REFRESH:
            answer += "\nLeave this session open, and the computer awake. /cachepin away off ends it."
            if view.is_subscriber:
                answer += f"\n{SUBSCRIPTION_TERMS}"
        return answer

    def _way_through(self, view: SessionView, seconds: float) -> WayThrough:
        readiness = view.report.readiness
        is_switched_off = self._options.current.compact == "off" or bool(readiness and readiness.switched_off_by)
        return way_through(view, seconds, self._ordering, may_compact=not is_switched_off)


def _spent(report: Report, question: CommandQuestion, *, subscriber: bool) -> Iterator[str]:
    yield from (limit.state for limit in plan_limits(report.rate_limits))
    if question.cost_usd is None:
        return
    dollars = formatting.dollars(question.cost_usd)
    if subscriber:
        yield f"This session runs on your plan. At list prices it would be {dollars}, by Claude Code's estimate."
    else:
        yield f"This session: {dollars} so far, by Claude Code's estimate"


def _clock(moment: float) -> str:
    return time.strftime("%H:%M", time.localtime(moment))
