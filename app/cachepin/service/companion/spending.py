"""Stands between us and the user's money: their consent, the daily cap, and the pauses."""

import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from cachepin.config.paths import Home
from cachepin.config.stores.paused_refreshes import Pause, load_pauses, save_pauses
from cachepin.config.stores.spending import Reservation, Spending, load_spending, save_spending
from cachepin.errors import CachepinError
from cachepin.ledger.days import day_of
from cachepin.messages.caller import MAIN
from cachepin.messages.models import ONE_HOUR
from cachepin.messages.usage import Usage
from cachepin.pricing import formatting
from cachepin.pricing.rates import Rates
from cachepin.service.companion.caches import SPEED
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
        self._unsaved_pauses: list[Pause] = []

    def consent_for(self, session: str) -> None:
        """The user has asked for this session's main conversation to be kept warm for an hour."""
        self._consent_until[session] = time.time() + ONE_HOUR / SPEED

    def was_asked_for(self, session: str, agent: str) -> bool:
        return agent == MAIN and time.time() < self._consent_until.get(session, 0)

    def has_consent(self, session: str, agent: str) -> bool:
        return self._options.current.keep_warm or self.was_asked_for(session, agent)

    def pause(self, pause: Pause) -> None:
        try:
            if all(earlier.until is not None for earlier in self.pauses_for(pause.server, pause.model)):
                save_pauses(self._home, [*load_pauses(self._home), pause])
        except (CachepinError, OSError):
            self._unsaved_pauses.append(pause)
            self._feed.fault("keep-warm", pause.sentence)

    def pauses_for(self, server: str, model: str) -> list[Pause]:
        with _naming_the_cause():
            pauses = [*load_pauses(self._home), *self._unsaved_pauses]
        return [pause for pause in pauses if pause.is_in_force and (pause.server, pause.model) == (server, model)]

    def reserve(
        self, report: Report, *, agent: str, server: str, model: str, worst_usd: float, rates: Rates
    ) -> str | None:
        """Gives the id of the order that may now answer this report, or None."""
        if not self.has_consent(report.session, agent) or self.pauses_for(server, model):
            return None
        if any(limit.percent_used >= NEAR_A_LIMIT_PERCENT for limit in report.rate_limits):
            return None
        spending = self._load()
        if any(one.report == report.id for one in spending.reservations.values()):
            return None
        now = time.time()
        days = sorted({day_of(now), day_of(now + _CARRIED_OUT_WITHIN_SECONDS)})
        cap_usd = self._options.current.keep_warm_daily_usd
        if any(spending.most_usd(day) + worst_usd > cap_usd for day in days):
            self._feed.notice(
                f"On {days[0]}, keep-warm has reached its cap of {formatting.dollars(cap_usd)} for at least one "
                "refresh. Each counts as a full rebuild until its cost is known."
            )
            return None
        order = uuid.uuid4().hex
        spending.reservations[order] = Reservation(report.id, days, worst_usd, rates)
        self._save(spending)
        return order

    def is_open(self, order: str) -> bool:
        return order in self._load().reservations

    def settle(self, order: str, started: float, usage: Usage | None) -> None:
        """For an open order. With no usage its cost is not known, and the worst is counted."""
        spending = self._load()
        reservation = spending.reservations.pop(order)
        usd = reservation.worst_usd if usage is None else _cost(usage, reservation.rates)
        day = day_of(started)
        spending.spent_usd[day] = spending.spent_usd.get(day, 0) + usd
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
        raise CachepinError(f"What keep-warm spends cannot be recorded: {error.strerror}.") from None
