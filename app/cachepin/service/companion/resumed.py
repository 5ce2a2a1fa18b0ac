"""The cache of a resumed conversation, before its first request."""

from cachepin.ledger.days import day_of
from cachepin.ledger.read.resumed import Past
from cachepin.messages.caller import MAIN
from cachepin.messages.models import ONE_HOUR, claude_model
from cachepin.messages.waiting import Waiting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Prices, Rates, Tariff, tier_of
from cachepin.savings.learned import Situation
from cachepin.savings.state import State, first_prompt_of
from cachepin.service.companion.caches import NO_RATES, SPEED, Cache
from cachepin.service.companion.protocol import Report, Resumed


def resumed_cache(report: Report, resumed: Resumed, past: Past | None, prices: Prices, now: float) -> Cache | None:
    """None where it is not Claude's. It has no step, so nothing can be ordered for it."""
    model = report.choices.model
    if claude_model(model) is None or (past is not None and not past.tariff.by_claude):
        return None
    us_only = past is not None and past.tariff.us_only
    tier = tier_of(resumed.tokens)
    tariff = Tariff(model, day_of(now), tier, report.choices.fast, us_only, by_claude=True, server=None)
    rates = prices.rates(tariff)
    lifetime = _lifetime(resumed, past, rates)
    waited = max(0, now - resumed.answered_at / 1000) * SPEED
    age = max(waited, lifetime.seconds) if resumed.has_expired else waited
    if past is not None and past.refreshed is not None:  # which leaves no row for the client to see
        age = min(age, (now - past.refreshed) * SPEED)
    state = State(
        tokens=resumed.tokens,
        readable=resumed.tokens,
        rates=rates or NO_RATES,
        lifetime=lifetime,
        situation=Situation.of(Waiting.USER, resumed.tokens, waited),
        waited=waited,
        age=age,
        first_prompt=first_prompt_of(past.first_tokens if past and past.first_tokens else resumed.tokens),
        is_between_turns=True,
    )
    return Cache(
        agent=MAIN,
        step=None,
        server="",
        tariff=tariff,
        state=state,
        most_tokens=resumed.tokens,
        rates_at_most_tokens=rates,
    )


def _lifetime(resumed: Resumed, past: Past | None, rates: Rates | None) -> Lifetime:
    """The client does not name it, but its estimate of a rebuild depends on it."""
    if past is not None and past.lifetime is not None:
        return Lifetime.LONG if past.lifetime == ONE_HOUR else Lifetime.SHORT
    estimate = resumed.estimated_usd
    if rates is None or estimate is None:
        return Lifetime.SHORT if resumed.has_expired else Lifetime.LONG
    return min(Lifetime, key=lambda lifetime: abs(lifetime.cost_of_writing(rates, resumed.tokens) - estimate))
