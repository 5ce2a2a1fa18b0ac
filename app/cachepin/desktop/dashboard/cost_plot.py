"""The cost of each day with requests, in its parts."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal

from cachepin.desktop.dashboard.part_colours import colour_of
from cachepin.desktop.widgets.plot import ThemedPlot
from cachepin.desktop.widgets.theme import colours
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import CostPart, Measure
from cachepin.usage.groups import Group

_FEWEST_DAYS_IN_VIEW = 7  # so that the bar of a single day does not fill the plot
_AXIS_WIDTH = 48  # the same in every plot, so that their days line up
_BAR_WIDTH = 0.7
_MARGIN_IN_DAYS = 0.6
_HEADROOM = 1.08


class DayPlot(ThemedPlot):
    opened = Signal(object)
    """Gives the day that was clicked."""

    def __init__(self, name: str, most_labels: int) -> None:
        super().__init__(name)
        self._most_labels = most_labels
        self._days: Sequence[Group] = ()
        self.setMouseEnabled(x=False, y=False)
        self.getAxis("left").setWidth(_AXIS_WIDTH)
        self.getAxis("left").setStyle(maxTickLevel=0)
        self.getAxis("left").enableAutoSIPrefix(False)
        self.getAxis("bottom").setStyle(hideOverlappingLabels=False)  # or the first day's is dropped at the edge
        self.showGrid(y=True, alpha=0.5)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.scene().sigMouseClicked.connect(lambda event: self._clicked(event.scenePos()))

    def lay_out(self, days: Sequence[Group]) -> None:
        self._days = days
        self.clear()
        step = len(days) // self._most_labels + 1
        ticks = [(index, f"{date.fromisoformat(days[index].name):%d %b}") for index in range(0, len(days), step)]
        self.getAxis("bottom").setTicks([ticks])
        last = max(len(days), _FEWEST_DAYS_IN_VIEW) - 1
        self.setXRange(-_MARGIN_IN_DAYS, last + _MARGIN_IN_DAYS, padding=0)

    def _clicked(self, point: QPointF) -> None:
        index = round(self.getViewBox().mapSceneToView(point).x())
        if 0 <= index < len(self._days):
            self.opened.emit(self._days[index])


class CostPlot(DayPlot):
    def show_days(self, days: Sequence[Group], measure: Measure) -> None:
        self.lay_out(days)
        self.getAxis("left").tickStrings = _dollar_ticks if measure is Measure.DOLLARS else _token_ticks
        by_day = [measure.parts(day.totals) for day in days]
        tops = np.zeros(len(days))
        for part in CostPart:
            heights = np.array([max(0, parts.get(part, 0)) for parts in by_day], float)
            if heights.any():
                brush = colour_of(part, colours())
                x = np.arange(len(days))
                self.addItem(
                    pg.BarGraphItem(x=x, y0=tops, height=heights, width=_BAR_WIDTH, brush=brush, pen=pg.mkPen(None))
                )
                tops = tops + heights
        self.setYRange(0, (tops.max(initial=0) or 1) * _HEADROOM, padding=0)


def _dollar_ticks(values: list[float], *_: object) -> list[str]:
    return [f"${value:,.6g}" for value in values]


def _token_ticks(values: list[float], *_: object) -> list[str]:
    return [formatting.short_tokens(value) for value in values]
