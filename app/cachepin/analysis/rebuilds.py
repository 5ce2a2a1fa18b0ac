"""Rebuilds as people and scripts get them."""

from collections.abc import Iterable
from datetime import UTC, datetime
from operator import attrgetter

import msgspec

from cachepin.analysis import words
from cachepin.analysis.advice import ADVICE
from cachepin.analysis.causes import Cause
from cachepin.analysis.totals import plus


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

    @property
    def sentence(self) -> str:
        return f"{self.what[:1].upper()}{self.what[1:]}."

    @property
    def cost(self) -> str:
        return words.loss(self.lost_usd, self.lost_seconds)

    def as_json(self) -> dict[str, object]:
        values = msgspec.structs.asdict(self)
        del values["what"]
        del values["started"]
        moment = datetime.fromtimestamp(self.started, UTC).isoformat(timespec="milliseconds")
        return values | {"time": moment, "explanation": self.sentence, "advice": ADVICE[self.cause]}


class CauseTotals(msgspec.Struct):
    """The rebuilds of one cause."""

    cause: Cause
    rebuilds: int = 0
    tokens: int = 0
    usd: float | None = None
    seconds: float | None = None

    @property
    def cost(self) -> str:
        return words.loss(self.usd, self.seconds)


def totals_by_cause(rebuilds: Iterable[Rebuild]) -> list[CauseTotals]:
    """The dearest first, or where some are unpriced, the one with most tokens."""
    by_cause: dict[Cause, CauseTotals] = {}
    for rebuild in rebuilds:
        if rebuild.lost_tokens:
            totals = by_cause.setdefault(rebuild.cause, CauseTotals(rebuild.cause))
            totals.rebuilds += 1
            totals.tokens += rebuild.lost_tokens
            totals.usd = plus(totals.usd, rebuild.lost_usd)
            totals.seconds = plus(totals.seconds, rebuild.lost_seconds)
    if all(totals.usd is not None for totals in by_cause.values()):
        return sorted(by_cause.values(), key=attrgetter("usd"), reverse=True)
    return sorted(by_cause.values(), key=attrgetter("tokens"), reverse=True)
