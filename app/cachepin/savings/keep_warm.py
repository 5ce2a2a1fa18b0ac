"""Whether one more refresh is worth its cost. The service and the replay both ask this."""

from typing import NamedTuple

from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.learned import HORIZON, Odds, surviving_share

_OWN_INPUT_TOKENS = 10
_OWN_OUTPUT_TOKENS = 1
_SPARE_TOKENS = 1000
"""For what the client puts around the last reply and a refresh's own prompt."""


class Refresh(NamedTuple):
    """What refreshing one conversation's cache does, and costs."""

    protected: int
    """Tokens that it reads, and so keeps alive."""
    unprotected: int
    """Tokens that it pays for as input, each time."""
    rates: Rates
    lifetime: Lifetime

    @classmethod
    def after(cls, read: int, rest: int, *, in_mid_turn: bool, rates: Rates, lifetime: Lifetime) -> "Refresh":
        """For a request that read so many tokens of its prompt, and not the `rest`.

        In mid-turn the client marks a refresh before the last user message, so it finds only the entry that
        the request itself had read.
        """
        if in_mid_turn:
            return cls(read, rest, rates, lifetime)
        return cls(read + rest, 0, rates, lifetime)

    @property
    def cost(self) -> float:
        return self.rates.cost(
            uncached=self.unprotected + _OWN_INPUT_TOKENS, read=self.protected, output=_OWN_OUTPUT_TOKENS
        )

    @property
    def cost_of_a_lapse(self) -> float:
        hour_tokens = self.protected if self.lifetime is Lifetime.LONG else 0
        return self.rates.lost(self.protected, self.protected, hour_tokens)


def most_tokens_of_a_refresh(prompt: int, reply: int) -> int:
    """It sends the last request again, with the reply to it."""
    return prompt + reply + _SPARE_TOKENS


def worst_cost_of_a_refresh(tokens: int, rates: Rates, lifetime: Lifetime) -> float:
    """It reads nothing. The user's own price list may make a write cheaper than plain input."""
    hour_tokens = tokens if lifetime is Lifetime.LONG else 0
    as_a_write = rates.cost(creation=tokens, creation_1h=hour_tokens, output=_OWN_OUTPUT_TOKENS)
    as_input = rates.cost(uncached=tokens, output=_OWN_OUTPUT_TOKENS)
    return max(as_a_write, as_input)


def is_worth_it(refresh: Refresh, odds: Odds, waited: float) -> bool:
    """For a refresh that is due after `waited` seconds of silence.

    It may pay only together with later ones, so every number of them is tried.
    """
    lifetime = refresh.lifetime
    margin = lifetime.seconds - lifetime.refresh_after
    cost = refresh.cost
    cost_of_a_lapse = refresh.cost_of_a_lapse
    net = 0.0
    while waited < HORIZON:
        # Only a request that comes after the old expiry, and before the new one, gains from this refresh.
        gaining = odds.gone_on_by(waited + lifetime.seconds) - odds.gone_on_by(waited + margin)
        net += gaining * surviving_share(waited + margin) * cost_of_a_lapse
        net -= odds.still_silent_at(waited) * cost
        if net > 0:
            return True
        waited += lifetime.refresh_after
    return False
