"""A call that read too little, and all that is known about it."""

from collections.abc import Sequence
from dataclasses import dataclass

from cachepin.diagnosis.causes import Cause
from cachepin.diagnosis.difference import Difference
from cachepin.diagnosis.observed import Diagnosis, Observed, shortfall
from cachepin.messages.fingerprint import Fingerprint


@dataclass(frozen=True)
class Requests:
    old: Fingerprint
    new: Fingerprint
    differences: Sequence[Difference]
    """In the order in which a cache reads them."""
    doubtful: Sequence[Difference]
    """Those that this server may well ignore."""


@dataclass(frozen=True)
class Case:
    base: Observed
    """The call that should have supplied it."""
    call: Observed
    requests: Requests | None = None
    """Where both were seen."""
    before_base: Observed | None = None
    once_had_an_hour: bool = False
    """Whether the base's conversation had written for an hour by then. Known only where its cache expired."""

    @property
    def lifetime_changed(self) -> bool:
        """As their writes show it."""
        lifetimes = (self.base.lifetime, self.call.lifetime)
        return bool(self.call.by_claude) and None not in lifetimes and self.base.lifetime != self.call.lifetime

    def diagnosis(self, found: Difference) -> Diagnosis:
        return Diagnosis(
            cause=found.cause,
            location=found.location,
            what=found.what,
            detail=found.detail,
            certain=found.certain,
            lost_tokens=0 if found.cause is Cause.COMPACTION else shortfall(self.base, self.call),
            base=self.base.id,
        )
