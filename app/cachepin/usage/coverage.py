"""Which days of a period each source covers, so that a gap does not read as thrift."""

from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from cachepin.pricing.formatting import counted


class Days(NamedTuple):
    """Both ends are included."""

    first: date
    last: date

    @property
    def size(self) -> int:
        return (self.last - self.first).days + 1

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"


def joined(stretches: Iterable[Days], period: Days) -> list[Days]:
    """What lies within the period, in order and without overlap."""
    found: list[Days] = []
    for first, last in sorted(stretches):
        days = Days(max(first, period.first), min(last, period.last))
        if days.size <= 0:
            continue
        if found and days.first <= found[-1].last + timedelta(days=1):
            found[-1] = Days(found[-1].first, max(found[-1].last, days.last))
        else:
            found.append(days)
    return found


class Coverage(NamedTuple):
    source: str
    period: Days
    covered: list[Days]
    is_partial: bool
    """Some of those days were exported for chosen projects only."""
    days_used: int

    @property
    def days_covered(self) -> int:
        return sum(days.size for days in self.covered)

    @property
    def has_a_gap(self) -> bool:
        return self.is_partial or self.days_covered < self.period.size

    @property
    def words(self) -> str:
        stretches = ", ".join(map(str, self.covered)) or "none of these days"
        return f"{stretches} (chosen projects only)" if self.is_partial else stretches

    @property
    def sentence(self) -> str:
        if not self.covered:
            return f"{self.source} covers none of these days."
        return f"{self.source} covers {self.days_covered:,} of {counted(self.period.size, 'day')}: {self.words}."

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.source,
            "covers": [days._asdict() for days in self.covered],
            "days_covered": self.days_covered,
            "days_used": self.days_used,
            "partial": self.is_partial,
        }
