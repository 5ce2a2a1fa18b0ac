"""Usage in slices, and the ways in which those are grouped."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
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
    is_imported: bool
    project: str | None
    branch: str | None
    agent_type: str | None
    first: float
    last: float
    totals: Totals
    rebuilds: list[Rebuild]
    on_the_cheaper_model: float | None
    """What the same tokens would have cost there."""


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


NOT_KNOWN = "Not known"
Keys = tuple[str | None, ...]
"""One for each grouping. None where it is not known."""


class Group(msgspec.Struct, frozen=True):
    keys: Keys
    names: tuple[str, ...]
    totals: Totals

    @property
    def name(self) -> str:
        return " · ".join(self.names)


def keys_of(one: Slice, by: Sequence[Grouping]) -> Keys:
    return tuple(grouping.key_of(one) for grouping in by)


def group(slices: Iterable[Slice], by: Sequence[Grouping], measure: Measure) -> list[Group]:
    """By each key in turn: in the order of time, or else the largest first."""
    parts: dict[Keys, list[Totals]] = defaultdict(list)
    for one in slices:
        parts[keys_of(one, by)].append(one.totals)
    totals = {keys: Totals.sum(its) for keys, its in parts.items()}
    projects = project_names({keys[by.index(Grouping.PROJECT)] for keys in parts}) if Grouping.PROJECT in by else {}

    amounts: dict[Keys, float] = defaultdict(float)
    for keys, its in totals.items():
        for level, grouping in enumerate(by):
            amounts[keys[: level + 1]] += 0 if grouping.is_by_time else measure.amount(its)

    def names_of(keys: Keys) -> tuple[str, ...]:
        pairs = zip(by, keys, strict=True)
        return tuple(projects[key] if grouping is Grouping.PROJECT else key or NOT_KNOWN for grouping, key in pairs)

    def place(one: Group) -> list[tuple[float, str]]:
        return [(-amounts[one.keys[: level + 1]], name) for level, name in enumerate(one.names)]

    return sorted((Group(keys, names_of(keys), its) for keys, its in totals.items()), key=place)


def project_names(projects: Collection[str | None]) -> dict[str | None, str]:
    """The folder's name, unless another project shares it."""
    sharing = Counter(map(folder_name, projects))
    names = {}
    for project in projects:
        name = folder_name(project)
        names[project] = (name if sharing[name] == 1 else None) or project or NOT_KNOWN
    return names
