"""Usage in slices, and the ways in which those are grouped."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from enum import StrEnum

import msgspec

from cachepin.usage.cost_parts import Measure
from cachepin.usage.rebuilds import Rebuild
from cachepin.usage.totals import Totals


class Slice(msgspec.Struct, gc=False):
    """One conversation's calls on one day and branch, to one model at one server."""

    session: str
    agent: str
    day: str
    model: str
    server: str | None
    source: str
    project: str | None
    branch: str | None
    agent_type: str | None
    first: float
    last: float
    totals: Totals
    rebuilds: list[Rebuild]


class Grouping(StrEnum):
    """The values are offered to scripts."""

    PROJECT = "project"
    BRANCH = "branch"
    MODEL = "model"
    AGENT = "agent"
    SERVER = "server"
    SOURCE = "source"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    @property
    def label(self) -> str:
        return "Agent type" if self is Grouping.AGENT else self.capitalize()

    @property
    def is_by_time(self) -> bool:
        return self in (Grouping.DAY, Grouping.WEEK, Grouping.MONTH)

    def key_of(self, one: Slice) -> str | None:
        match self:
            case Grouping.PROJECT:
                return one.project
            case Grouping.BRANCH:
                return one.branch
            case Grouping.MODEL:
                return one.model
            case Grouping.AGENT:
                return one.agent_type
            case Grouping.SERVER:
                return one.server
            case Grouping.SOURCE:
                return one.source
            case Grouping.DAY:
                return one.day
            case Grouping.WEEK:
                return _monday_of(one.day)
            case Grouping.MONTH:
                return one.day.rpartition("-")[0]


def _monday_of(day: str) -> str:
    known = date.fromisoformat(day)
    return str(known - timedelta(days=known.weekday()))


def folder_name(directory: str | None) -> str:
    return (directory or "").replace("\\", "/").rstrip("/").rpartition("/")[2]


class Group(msgspec.Struct, frozen=True):
    key: str | None
    """None where it is not known."""
    name: str
    totals: Totals


def group(slices: Iterable[Slice], by: Grouping, measure: Measure) -> list[Group]:
    """In the order of time, or else the largest first."""
    totals: dict[str | None, list[Totals]] = defaultdict(list)
    for one in slices:
        totals[by.key_of(one)].append(one.totals)
    names = _short_names(totals) if by is Grouping.PROJECT else {}
    groups = [Group(key, names.get(key) or key or "Not known", Totals.sum(parts)) for key, parts in totals.items()]
    if by.is_by_time:
        return sorted(groups, key=lambda one: one.name)
    return sorted(groups, key=lambda one: (-measure.amount(one.totals), one.name))


def _short_names(directories: Iterable[str | None]) -> dict[str | None, str]:
    """For those that no other shares theirs with."""
    sharing = defaultdict(list)
    for directory in directories:
        sharing[folder_name(directory)].append(directory)
    return {found[0]: name for name, found in sharing.items() if len(found) == 1}
