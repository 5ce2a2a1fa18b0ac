"""Sums of calls. A count that no call reported stays None."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

N = TypeVar("N", int, float)


def plus(left: N | None, right: N | None) -> N | None:
    return right if left is None else left if right is None else left + right


class Totals(msgspec.Struct, gc=False):
    requests: int = 0
    failed_requests: int = 0
    """Refused by the server, or given up before it answered. They are in no other figure."""
    unreported_requests: int = 0
    """Answered without cache figures, and so left out of the hit ratio."""
    unpriced_requests: int = 0
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_creation_tokens: int | None = None
    output_tokens: int | None = None
    measured_prompt_tokens: int = 0
    """Read, creation and input together, of the calls that reported their reads."""
    cost_usd: float | None = None

    @property
    def hit_ratio(self) -> float | None:
        return (self.cache_read_tokens or 0) / self.measured_prompt_tokens if self.measured_prompt_tokens else None

    def __add__(self, other: "Totals") -> "Totals":
        sums: Iterable[Any] = map(plus, msgspec.structs.astuple(self), msgspec.structs.astuple(other))
        return Totals(*sums)

    def as_json(self) -> dict[str, int | float | None]:
        values = msgspec.structs.asdict(self) | {"hit_ratio": self.hit_ratio}
        del values["measured_prompt_tokens"]
        if not self.requests:  # nothing was used, which is not the same as nothing being known
            values |= {name: 0 for name in values if name.endswith(("_tokens", "_usd"))}
        return values
