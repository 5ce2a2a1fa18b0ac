"""Rebuilds as people and scripts get them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

import msgspec

from cachepin.diagnosis.advice import advice_for
from cachepin.diagnosis.causes import Cause, Detail, Evidence
from cachepin.messages.caller import MAIN
from cachepin.pricing import formatting
from cachepin.pricing.rates import Paid
from cachepin.usage.totals import plus

T = TypeVar("T")


class Rebuild(msgspec.Struct, frozen=True, gc=False):
    id: int
    session: str
    agent: str
    agent_name: str | None
    started: float
    cause: Cause
    location: str | None
    what: str
    certain: bool
    estimated: bool
    lost_tokens: int
    lost_usd: float | None
    lost_seconds: float | None
    """Only on a local server: the lost tokens' share of the wait for the first token."""
    evidence: Evidence = Evidence.NONE
    detail: Detail | None = None
    client: str | None = None
    model: str = ""
    server: str | None = None
    source: str | None = None
    branch: str = ""
    paid: Paid = Paid()

    @property
    def advice(self) -> str:
        return advice_for(self.cause, self.detail, self.client)

    @property
    def sentence(self) -> str:
        return f"{self.what[:1].upper()}{self.what[1:]}."

    @property
    def cost(self) -> str:
        return formatting.loss(self.lost_usd, self.lost_seconds)

    @property
    def weight(self) -> tuple[float, int]:
        """For sorting by cost. Unpriced ones come below all others."""
        return self.lost_usd or 0, self.lost_tokens

    def as_json(self) -> dict[str, object]:
        values = msgspec.structs.asdict(self)
        for internal in ("what", "started", "detail", "client", "model", "server", "source", "paid"):
            del values[internal]
        moment = datetime.fromtimestamp(self.started, UTC).isoformat(timespec="milliseconds")
        return values | {"time": moment, "explanation": self.sentence, "advice": self.advice}


class CauseTotals(msgspec.Struct):
    """The rebuilds of one cause."""

    cause: Cause
    rebuilds: int = 0
    tokens: int = 0
    usd: float | None = None
    seconds: float | None = None

    @property
    def cost(self) -> str:
        return formatting.loss(self.usd, self.seconds)


def sum_rebuilds(rebuilds: Sequence[Rebuild]) -> CauseTotals:
    totals = CauseTotals(rebuilds[0].cause, len(rebuilds))
    for rebuild in rebuilds:
        totals.tokens += rebuild.lost_tokens
        totals.usd = plus(totals.usd, rebuild.lost_usd)
        totals.seconds = plus(totals.seconds, rebuild.lost_seconds)
    return totals


def dearest_first(items: Sequence[T], totals_of: Callable[[T], CauseTotals]) -> list[T]:
    """Where some are unpriced, the one with most tokens comes first."""
    if all(totals_of(item).usd is not None for item in items):
        return sorted(items, key=lambda item: totals_of(item).usd or 0, reverse=True)
    return sorted(items, key=lambda item: totals_of(item).tokens, reverse=True)


class CauseAdvice(NamedTuple):
    lost: CauseTotals
    advice: str


def advice_by_cause(rebuilds: Iterable[Rebuild]) -> list[CauseAdvice]:
    """For the dearest loss first."""
    groups = defaultdict(list)
    for rebuild in rebuilds:
        if rebuild.lost_tokens:
            # One choice of lifetime covers all expiries of the main conversations, and another those of subagents.
            kind = rebuild.agent == MAIN if rebuild.cause is Cause.EXPIRED else rebuild.advice
            groups[rebuild.cause, kind].append(rebuild)
    found = []
    for group in groups.values():
        largest = max(group, key=lambda rebuild: rebuild.lost_tokens)
        found.append(CauseAdvice(sum_rebuilds(group), largest.advice))
    return dearest_first(found, lambda one: one.lost)


def totals_by_cause(rebuilds: Iterable[Rebuild]) -> list[CauseTotals]:
    by_cause = defaultdict(list)
    for rebuild in rebuilds:
        if rebuild.lost_tokens:
            by_cause[rebuild.cause].append(rebuild)
    return dearest_first([sum_rebuilds(group) for group in by_cause.values()], lambda totals: totals)
