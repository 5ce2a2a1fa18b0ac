"""Sums of calls. A count that no call reported stays None."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple

from cachepin.pricing import formatting
from cachepin.pricing.rates import Paid

N = TypeVar("N", int, float)


def plus(left: N | None, right: N | None) -> N | None:
    if left is None:
        return right
    if right is None:
        return left
    return left + right


def _sum_of_known(values: Sequence[N | None]) -> N | None:
    if None not in values:
        return sum(values)  # type: ignore[arg-type]
    known = [value for value in values if value is not None]
    return sum(known) if known else None


_INTERNAL = ("measured_prompt_tokens", "unreconciled_requests", "priced_steps", *Paid._fields)


class Totals(msgspec.Struct, gc=False):
    requests: int = 0
    failed_requests: int = 0
    """Refused by the server, or given up before it answered. They are in no other figure."""
    unreported_requests: int = 0
    """Answered without cache figures, and so left out of the hit ratio."""
    unpriced_requests: int = 0
    local_requests: int = 0
    """Answered by a local server. They cost time, and count as unpriced."""
    transcript_only_requests: int = 0
    unreconciled_requests: int = 0
    """Those of them whose run has left no total of the client's own."""
    unfinished_requests: int = 0
    """Their reply's end was not seen."""
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_creation_tokens: int | None = None
    output_tokens: int | None = None
    measured_prompt_tokens: int = 0
    """Read, creation and input together, of the calls that reported their reads."""
    cost_usd: float | None = None
    unlisted_usd: float = 0
    """The part of the cost that the client's own total shows beyond the requests that we know."""
    billed_usd: float = 0
    subscription_usd: float = 0
    """Two parts of the cost. For the rest, the kind of login is not known."""
    saved_usd: float | None = None
    rebuilds: int = 0
    """Those that lost something."""
    unpriced_rebuilds: int = 0
    """Whose loss is known in neither dollars nor seconds."""
    lost_tokens: int = 0
    lost_usd: float | None = None
    lost_seconds: float | None = None
    refreshes: int = 0
    """Keep-warm's own calls. They count in `requests` and in every other figure too."""
    refresh_usd: float = 0
    avoided_rebuilds: int = 0
    avoided_usd: float = 0
    """An estimate of what those rebuilds would have cost."""
    web_searches: int = 0
    read_usd: float | None = None
    write_usd: float | None = None
    input_usd: float | None = None
    output_usd: float | None = None
    other_usd: float | None = None
    compactions: int = 0
    compaction_usd: float | None = None
    """Of those whose request was seen."""
    priced_steps: int = 0
    """The priced requests that do the work: no refresh, compaction or side request, which not every source sees."""
    rewritten_tokens: int = 0
    rewritten_usd: float = 0
    resent_usd: float = 0

    @classmethod
    def sum(cls, parts: Sequence["Totals"]) -> "Totals":
        if len(parts) == 1:
            return parts[0]
        columns = zip(*map(astuple, parts), strict=True)
        sums: list[Any] = [_sum_of_known(column) for column in columns]
        return cls(*sums)

    @property
    def all_tokens(self) -> int | None:
        return _sum_of_known(
            (self.input_tokens, self.cache_read_tokens, self.cache_creation_tokens, self.output_tokens)
        )

    @property
    def keep_warm_result(self) -> str:
        refreshes = f"{self.refreshes:,} refresh{'' if self.refreshes == 1 else 'es'}"
        return (
            f"Keep-warm: {formatting.dollars(self.avoided_usd - self.refresh_usd)} net. It avoided "
            f"{formatting.counted(self.avoided_rebuilds, 'rebuild')} (about {formatting.dollars(self.avoided_usd)}), "
            f"with {refreshes} ({formatting.dollars(self.refresh_usd)})."
        )

    @property
    def spent(self) -> str:
        if self.requests and self.local_requests == self.requests:
            return "local"
        is_partly_unpriced = self.cost_usd is not None and self.unpriced_requests > self.local_requests
        return f">{formatting.dollars(self.cost_usd)}" if is_partly_unpriced else formatting.dollars(self.cost_usd)

    @property
    def lost(self) -> str:
        if not self.rebuilds:
            return "\N{EN DASH}"
        if self.unpriced_rebuilds == self.rebuilds:
            return "unpriced"
        amount = formatting.loss(self.lost_usd, self.lost_seconds)
        return f">{amount}" if self.unpriced_rebuilds else amount

    def add_rebuild(self, tokens: int, usd: float | None, seconds: float | None, paid: Paid) -> None:
        self.rebuilds += 1
        self.rewritten_tokens += paid.rewritten_tokens
        self.rewritten_usd += paid.rewritten_usd
        self.resent_usd += paid.resent_usd
        self.lost_tokens += tokens
        self.lost_usd = plus(self.lost_usd, usd)
        self.lost_seconds = plus(self.lost_seconds, seconds)
        if usd is None and seconds is None:
            self.unpriced_rebuilds += 1

    @property
    def caveats(self) -> list[str]:
        """What the figures leave out."""
        paid_but_unpriced = self.unpriced_requests - self.local_requests
        counts = {
            "known only from transcripts, which lack side requests such as titles": self.unreconciled_requests,
            "without the end of the reply, so output and cost are lower bounds": self.unfinished_requests,
            "without a price or usage, and left out of the dollars (see `cachepin prices`)": paid_but_unpriced,
            "without cache figures, and left out of the hit ratio": self.unreported_requests,
            "refused or given up, and in no other figure": self.failed_requests,
        }
        caveats = []
        for text, count in counts.items():
            if count > 0:
                verb = "is" if count == 1 else "are"
                caveats.append(f"{formatting.counted(count, 'request')} {verb} {text}.")
        if self.unlisted_usd:
            amount = formatting.dollars(self.unlisted_usd)
            caveats.append(f"{amount} is from Claude Code's own totals: titles, suggestions and compactions.")
        return caveats

    @property
    def hit_ratio(self) -> float | None:
        return (self.cache_read_tokens or 0) / self.measured_prompt_tokens if self.measured_prompt_tokens else None

    def as_json(self) -> dict[str, int | float | None]:
        values = msgspec.structs.asdict(self) | {"hit_ratio": self.hit_ratio}
        for name in _INTERNAL:
            del values[name]
        if self.rebuilds and self.unpriced_rebuilds == self.rebuilds:
            values["lost_usd"] = None
        if not self.requests and self.all_tokens is None:  # nothing was used, which is not the same as not knowing
            values |= {name: 0 for name in values if name.endswith(("_tokens", "_usd"))}
        values["compaction_usd"] = self.compaction_usd if self.compactions else self.compaction_usd or 0
        return values
