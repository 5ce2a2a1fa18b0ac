"""The colour of each part of a cost, the same on every page."""

from collections.abc import Iterable
from functools import partial

from cachepin.desktop.widgets.legend import LegendEntry
from cachepin.desktop.widgets.theme import Colours
from cachepin.usage.cost_parts import CostPart


def colour_of(part: CostPart, theme: Colours) -> str:
    return {
        CostPart.READS: theme.read,
        CostPart.FIRST_WRITES: theme.creation,
        CostPart.REBUILDS: theme.loss,
        CostPart.UNCACHED: theme.uncached,
        CostPart.OUTPUT: theme.output,
        CostPart.OTHER: theme.good,
    }[part]


def legend_of(parts: Iterable[CostPart]) -> list[LegendEntry]:
    return [LegendEntry("■", part.label, partial(colour_of, part)) for part in parts]
