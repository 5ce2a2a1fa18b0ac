"""What this machine's own orders have cost on each recent day, and what those under way may still cost.

It is kept apart from the ledger, which takes in other machines' calls and may be deleted.
"""

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates

VERSION = 1
_DAYS_KEPT = 14


class Order(msgspec.Struct, frozen=True, kw_only=True):
    """One whose outcome has not been reported."""

    action: str
    server: str
    model: str
    lifetime: Lifetime
    expected_read: int
    expected_gain_usd: float
    report: str
    """The id of the report that was answered with the order."""
    days: list[str]
    """Those on which it may be carried out: two, if midnight was near."""
    worst_usd: float
    rates: Rates


class Spending(msgspec.Struct):
    version: int = VERSION
    spent_usd: dict[str, dict[str, float]] = {}
    """By day and action."""
    reservations: dict[str, Order] = {}
    """By the order's id."""

    def most_usd(self, day: str, action: str) -> float:
        """What the day will have cost if every order under way turns out at its worst."""
        under_way = [one for one in self.reservations.values() if one.action == action and day in one.days]
        return self.spent_usd.get(day, {}).get(action, 0) + sum(one.worst_usd for one in under_way)


def load_spending(home: Home) -> Spending:
    return load_json(home.spending, Spending, version=VERSION) or Spending()


def save_spending(home: Home, spending: Spending) -> None:
    """Old days are dropped by their number, not by the clock, which may be wrong."""
    reserved_days = {day for one in spending.reservations.values() for day in one.days}
    kept = set(sorted({*spending.spent_usd, *reserved_days})[-_DAYS_KEPT:])
    spent_usd = {day: usd for day, usd in spending.spent_usd.items() if day in kept}
    reservations = {order: one for order, one in spending.reservations.items() if kept.intersection(one.days)}
    save_json(home.spending, Spending(spent_usd=spent_usd, reservations=reservations))
