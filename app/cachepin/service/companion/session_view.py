"""A session's main conversation, with the figures that its line, its command and its dear moments share."""

from dataclasses import dataclass

from cachepin.pricing import formatting
from cachepin.pricing.rates import Prices, Rates
from cachepin.savings.actions.compact import tokens_saved, whole_cost
from cachepin.savings.state import State
from cachepin.service.companion.caches import Cache
from cachepin.service.companion.protocol import Report
from cachepin.usage.alerts import COSTLY_TOKENS

_A_CENT = 0.01


def _about(usd: float) -> str:
    return f"about {formatting.dollars(usd)}" if usd >= _A_CENT else "under a cent"


@dataclass(frozen=True)
class SessionView:
    report: Report
    cache: Cache
    prices: Prices
    is_subscriber: bool

    @property
    def state(self) -> State:
        return self.cache.state

    @property
    def tokens(self) -> str:
        return f"{formatting.short_tokens(self.state.tokens)} tokens"

    @property
    def is_costly(self) -> bool:
        return self.state.tokens >= COSTLY_TOKENS

    @property
    def is_given_up(self) -> bool:
        """Whether the next request cannot find this cache, however warm it is."""
        return self.state.situation is None

    @property
    def has_expired(self) -> bool:
        return self.state.seconds_left <= 0

    @property
    def shows_dollars(self) -> bool:
        """A subscriber does not pay list prices, and is told tokens."""
        return not self.is_subscriber and self.cache.rates_at_most_tokens is not None

    def price(self, usd: float) -> str:
        """To follow a count of tokens or requests."""
        return f" ({_about(usd)})" if self.shows_dollars else ""

    def rates_with(self, model: str, *, fast: bool) -> Rates | None:
        """None also for a subscriber."""
        return None if self.is_subscriber else self.prices.rates(self.cache.tariff._replace(model=model, fast=fast))

    @property
    def rebuild(self) -> str:
        """What the next request writes if it finds no cache, as the session is set now."""
        choices = self.report.choices
        if self.report.choices_at_last_step not in (None, choices):
            return self.rebuild_at(self.rates_with(choices.model, fast=choices.fast))
        return self.rebuild_at(self.state.rates if self.shows_dollars else None)

    def rebuild_at(self, rates: Rates | None) -> str:
        if rates is None:
            return self.tokens
        usd = self.state.lifetime.cost_of_writing(rates, self.state.tokens)
        return f"{self.tokens} ({_about(usd)})"

    def each_request(self, tokens: int) -> str:
        price = self.price(self.state.rates.cost(read=tokens))
        return f"each request reads {formatting.short_tokens(tokens)} tokens{price}"

    @property
    def going_on(self) -> str:
        if self.is_given_up:
            return f"rebuilds {self.rebuild}"
        reading = self.each_request(self.state.tokens)
        return f"rebuilds {self.rebuild}, then {reading}" if self.has_expired else reading

    @property
    def compacting(self) -> str:
        state = self.state
        later = self.each_request(state.tokens - tokens_saved(state))
        if self.has_expired:
            return f"sends them uncached once{self.price(whole_cost(state) + state.cost_of_a_lapse)}, then {later}"
        return f"reads them once more and writes a summary{self.price(whole_cost(state))}, then {later}"

    @property
    def starting_afresh(self) -> str:
        state = self.state
        price = self.price(state.lifetime.cost_of_writing(state.rates, state.first_prompt))
        return (
            f"leaves this context behind, and begins with {formatting.short_tokens(state.first_prompt)} tokens{price}"
        )
