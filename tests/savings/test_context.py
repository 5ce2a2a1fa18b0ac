import pytest

from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.context import Request, context_cost


def test_compacting_pays_for_a_large_context_and_never_for_a_small_one():
    def cost_at(size):
        rates = Rates.usual(input=3, output=15)
        return context_cost([Request(tokens, tokens - 1000, 100, rates, Lifetime.SHORT) for tokens in (20_000, size)])

    large = cost_at(400_000)
    assert large.reading_usd == pytest.approx(0.12) and large.turn_usd == pytest.approx(0.12525)
    assert large.compacting_pays_after == 5  # $0.46 once, and $0.1062 less for each request
    assert cost_at(30_000).compacting_pays_after is None
