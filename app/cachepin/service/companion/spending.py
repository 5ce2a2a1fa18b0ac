"""Stands between us and the user's money: their consent, the daily cap, and the pauses."""

import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from cachepin.config.paths import Home
from cachepin.config.stores.pauses import Pause, load_pauses, save_pauses
from cachepin.config.stores.spending import Order, Spending, load_spending, save_spending
from cachepin.errors import CachepinError
from cachepin.ledger.days import day_of
from cachepin.messages.caller import MAIN
from cachepin.messages.models import ONE_HOUR
from cachepin.messages.usage import Usage
from cachepin.pricing import formatting
from cachepin.pricing.rates import Rates
from cachepin.savings.actions import Decision
from cachepin.savings.actions.action import Action
from cachepin.savings.actions.compact import COMPACT
from cachepin.savings.actions.refresh import REFRESH
from cachepin.service.companion.caches import SPEED, Cache
from cachepin.service.companion.protocol import Report
from cachepin.service.options import LiveOptions
from cachepin.service.status_feed import StatusFeed

NEAR_A_LIMIT_PERCENT = 90
_CARRIED_OUT_WITHIN_SECONDS = 60


class SpendingGuard:
    """For one thread at a time. It raises CachepinError where its files cannot be read or written.

    The cap holds because an order's worst cost is on the disk before the order leaves, and stays there until the
    companion has said what came of it.
    """

    def __init__(self, home: Home, options: LiveOptions, feed: StatusFeed) -> None:
        self._home = home
        self._options = options
        self._feed = feed
        self._consent_until: dict[str, float] = {}
        self._compactions_asked_for: dict[str, tuple[str | None, float]] = {}
        self._unsaved_pauses: list[Pause] = []

    def consent_for(self, session: str, seconds: float = ONE_HOUR) -> None:
        """The user has asked for this session's main conversation to be kept warm for so long."""
        self._consent_until[session] = time.time() + seconds / SPEED

    def asked_for_until(self, session: str) -> float | None:
        until = self._consent_until.get(session, 0)
        return until if time.time() < until else None

    def was_asked_for(self, session: str, agent: str) -> bool:
        return agent == MAIN and self.asked_for_until(session) is not None

    def consent_to_compact(self, session: str, cache: Cache) -> None:
        """It holds once, for a minute, and only for the context as it is now."""
        self._compactions_asked_for[session] = (cache.step, time.time() + _CARRIED_OUT_WITHIN_SECONDS)

    def take_consent_to_compact(self, session: str, cache: Cache) -> bool:
        step, until = self._compactions_asked_for.pop(session, (None, 0))
        return step == cache.step and time.time() < until

    def has_consent(self, action: Action, session: str, agent: str) -> bool:
        return self._options.current.consents_to(action) or (action is REFRESH and self.was_asked_for(session, agent))

    def pause(self, pause: Pause) -> None:
        try:
            alike = self._pauses(pause.action, pause.server, pause.model)
            if all(earlier.until is not None for earlier in alike):
                save_pauses(self._home, [*load_pauses(self._home), pause])
        except (CachepinError, OSError):
            self._unsaved_pauses.append(pause)
            self._feed.fault("pause", pause.sentence)

    def pauses_for(self, action: Action, cache: Cache) -> list[Pause]:
        return self._pauses(action.name, cache.server, cache.model)

    def _pauses(self, action: str, server: str, model: str) -> list[Pause]:
        with _naming_the_cause():
            pauses = [*load_pauses(self._home), *self._unsaved_pauses]
        in_force = [pause for pause in pauses if pause.is_in_force]
        return [pause for pause in in_force if (pause.action, pause.server, pause.model) == (action, server, model)]

    def allows(self, action: Action, report: Report, cache: Cache) -> bool:
        """But for the cap."""
        return self._is_agreed_to(action, report, cache) and self.would_allow(action, report, cache)

    def _is_agreed_to(self, action: Action, report: Report, cache: Cache) -> bool:
        readiness = report.readiness
        if action is COMPACT and readiness is not None:
            if readiness.was_accepted:
                return self._options.current.compact != "off"
            if readiness.switched_off_by:
                return False
        return self.has_consent(action, report.session, cache.agent)

    def would_allow(self, action: Action, report: Report, cache: Cache) -> bool:
        """Given consent, and but for the cap."""
        if cache.rates_at_most_tokens is None:
            return False
        is_near_a_limit = any(limit.percent_used >= NEAR_A_LIMIT_PERCENT for limit in report.rate_limits)
        return not is_near_a_limit and not self.pauses_for(action, cache)

    def refusal(self, action: Action, report: Report, cache: Cache, earlier_usd: float) -> str | None:
        """Of an action that the user asks for, after orders that cost `earlier_usd`."""
        if cache.rates_at_most_tokens is None:
            return f"{cache.model} has no price, so the daily cap could not hold."
        # Near a limit, a compaction that the user asks for is what makes the rest last.
        most_percent = 100 if action is COMPACT else NEAR_A_LIMIT_PERCENT
        if any(limit.percent_used >= most_percent for limit in report.rate_limits):
            return f"{action.title} stops once a limit is {most_percent}% used."
        if pauses := self.pauses_for(action, cache):
            return pauses[0].sentence
        if not self._has_room(action, earlier_usd + _cost_of_a_miss(action, cache, cache.rates_at_most_tokens)):
            cap = formatting.dollars(self._options.current.daily_cap_usd(action))
            return f"{action.title} could pass its daily cap of {cap}, the option {action.name}_daily_usd."
        return None

    def is_within_the_cap(self, action: Action, cache: Cache) -> bool:
        """Tells the user where it is not."""
        if cache.rates_at_most_tokens is None:
            return False
        if self._has_room(action, _cost_of_a_miss(action, cache, cache.rates_at_most_tokens)):
            return True
        cap = formatting.dollars(self._options.current.daily_cap_usd(action))
        self._feed.notice(
            f"On {day_of(time.time())}, {action.title.lower()} has reached its cap of {cap} for at "
            "least one request. Each counts as a full rebuild until its cost is known."
        )
        return False

    def _has_room(self, action: Action, usd: float) -> bool:
        spending = self._load()
        cap_usd = self._options.current.daily_cap_usd(action)
        return all(spending.most_usd(day, action.name) + usd <= cap_usd for day in _days_of_an_order())

    def reserve(self, report: Report, cache: Cache, decision: Decision) -> str | None:
        """Gives the id of the order that may now answer this report, or None."""
        action = decision.action
        rates = cache.rates_at_most_tokens
        spending = self._load()
        if rates is None or any(one.report == report.id for one in spending.reservations.values()):
            return None
        days = _days_of_an_order()
        if not self.is_within_the_cap(action, cache):
            return None
        order = uuid.uuid4().hex
        spending.reservations[order] = Order(
            action=action.name,
            server=cache.server,
            model=cache.model,
            lifetime=cache.state.lifetime,
            expected_read=cache.state.readable,
            expected_gain_usd=decision.gain_usd,
            report=report.id,
            days=days,
            worst_usd=_cost_of_a_miss(action, cache, rates),
            rates=rates,
        )
        self._save(spending)
        return order

    def open_order(self, order: str) -> Order | None:
        return self._load().reservations.get(order)

    def settle(self, order: str, started: float, usage: Usage | None) -> None:
        """For an open order. With no usage its cost is not known, and the worst is counted."""
        spending = self._load()
        reservation = spending.reservations.pop(order)
        usd = reservation.worst_usd if usage is None else _cost(usage, reservation.rates)
        by_action = spending.spent_usd.setdefault(day_of(started), {})
        by_action[reservation.action] = by_action.get(reservation.action, 0) + usd
        self._save(spending)

    def release(self, reports: Collection[str]) -> None:
        """The orders that answered these reports were never carried out."""
        spending = self._load()
        still_open = {order: one for order, one in spending.reservations.items() if one.report not in reports}
        if still_open != spending.reservations:
            spending.reservations = still_open
            self._save(spending)

    def _load(self) -> Spending:
        with _naming_the_cause():
            return load_spending(self._home)

    def _save(self, spending: Spending) -> None:
        with _naming_the_cause():
            save_spending(self._home, spending)


def _days_of_an_order() -> list[str]:
    now = time.time()
    return sorted({day_of(now), day_of(now + _CARRIED_OUT_WITHIN_SECONDS)})


def _cost_of_a_miss(action: Action, cache: Cache, rates: Rates) -> float:
    """The user's own price list may make a write cheaper than plain input."""
    as_a_write = cache.state.lifetime.cost_of_writing(rates, cache.most_tokens)
    return max(as_a_write, rates.cost(uncached=cache.most_tokens)) + rates.cost(output=action.most_output_tokens)


def _cost(usage: Usage, rates: Rates) -> float:
    return rates.cost(
        uncached=usage.input or 0,
        read=usage.read or 0,
        creation=usage.creation or 0,
        creation_1h=usage.creation_1h,
        output=usage.output or 0,
    )


@contextmanager
def _naming_the_cause() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CachepinError(f"What cachepin spends cannot be recorded: {error.strerror}.") from None
