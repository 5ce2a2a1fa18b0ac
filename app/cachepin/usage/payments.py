"""Keeps what was billed apart from what a subscription's use would have cost at list prices."""

from enum import Enum

from cachepin.pricing import formatting
from cachepin.usage.totals import Totals

_ROUNDING_USD = 1e-9


class Payment(Enum):
    """The values head columns."""

    BILLED = "Billed"
    SUBSCRIPTION = "List price"
    NOT_KNOWN = "Login unknown"

    def amount(self, totals: Totals) -> float:
        if self is Payment.NOT_KNOWN:
            rest = (totals.cost_usd or 0) - totals.billed_usd - totals.subscription_usd
            return rest if rest > _ROUNDING_USD else 0
        return totals.billed_usd if self is Payment.BILLED else totals.subscription_usd

    def figure(self, totals: Totals) -> str:
        if totals.cost_usd is None:
            return totals.spent
        return formatting.dollars(self.amount(totals)) if self.amount(totals) else "\N{EN DASH}"


_WORDS = {
    Payment.BILLED: "billed by the token",
    Payment.SUBSCRIPTION: "covered by subscriptions, at list prices",
    Payment.NOT_KNOWN: "under a login that is not known",
}


def mixed_payments(totals: Totals) -> list[Payment]:
    """Empty unless a subscription's use stands beside other use. One sum would then mean nothing."""
    present = [payment for payment in Payment if payment.amount(totals)]
    return present if Payment.SUBSCRIPTION in present and len(present) > 1 else []


def cost_figures(totals: Totals, whole: Totals) -> list[str]:
    """A row's cells. The `whole` table decides which columns there are."""
    return [payment.figure(totals) for payment in mixed_payments(whole)] or [totals.spent]


def is_all_list_price(totals: Totals, *, subscriber: bool) -> bool:
    """`subscriber` decides where the calls do not."""
    if totals.subscription_usd or totals.billed_usd:
        return not totals.billed_usd and not mixed_payments(totals)
    return subscriber


def payments_in_words(totals: Totals) -> str:
    parts = [f"{payment.figure(totals)} {_WORDS[payment]}" for payment in mixed_payments(totals)]
    return "; ".join(parts)
