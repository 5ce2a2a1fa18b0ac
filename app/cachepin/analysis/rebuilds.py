"""Rebuilds as people and scripts get them."""

from collections.abc import Iterable
from datetime import UTC, datetime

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
        del values["what"], values["started"]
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
    losses: dict[Cause, CauseTotals] = {}
    for rebuild in rebuilds:
        if rebuild.lost_tokens:
            loss = losses.setdefault(rebuild.cause, CauseTotals(rebuild.cause))
            loss.rebuilds, loss.tokens = loss.rebuilds + 1, loss.tokens + rebuild.lost_tokens
            loss.usd, loss.seconds = plus(loss.usd, rebuild.lost_usd), plus(loss.seconds, rebuild.lost_seconds)
    priced = all(loss.usd is not None for loss in losses.values())
    return sorted(losses.values(), key=lambda loss: -((loss.usd or 0) if priced else loss.tokens))
