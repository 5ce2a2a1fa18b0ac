"""What the user has today, against which every saving is counted."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.history import Group
from cachepin.savings.steps import StepName


@dataclass(frozen=True)
class Today:
    lifetimes: Mapping[Group, Lifetime]
    sets_lifetimes_apart: bool = True
    """An older client has one switch for both groups."""
    pays_per_token: bool = False
    is_subscriber: bool = False
    compact_above: int = 0
    """0 is learned."""
    taken: frozenset[StepName] = frozenset()
    ruled_out: Mapping[StepName, str] = field(default_factory=dict)
    """With the reason."""
