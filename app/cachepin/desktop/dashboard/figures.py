"""What was used and what was lost, worded the same on every page."""

from cachepin.pricing import formatting
from cachepin.usage.cost_parts import Measure
from cachepin.usage.totals import Totals


def used(totals: Totals, measure: Measure) -> str:
    """Requests without a price are left out, and the caveats count them."""
    if measure is Measure.DOLLARS and totals.cost_usd is not None:
        return formatting.dollars(totals.cost_usd)
    return measure.figure_of(totals)


def lost(totals: Totals) -> str:
    if totals.rebuilds and totals.unpriced_rebuilds == totals.rebuilds:
        return f"{formatting.short_tokens(totals.lost_tokens)} tokens"
    if totals.rebuilds:
        return formatting.loss(totals.lost_usd, totals.lost_seconds)
    return "\N{EN DASH}"


def lost_amount(totals: Totals, measure: Measure) -> float:
    return (totals.lost_usd or 0) if measure is Measure.DOLLARS else totals.lost_tokens


def hit_ratio(totals: Totals) -> str:
    return "n/a" if totals.hit_ratio is None else formatting.percent(totals.hit_ratio)
