"""What was used on each day, and how much of that was lost to rebuilds."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal

from cachepin.desktop.dashboard.figures import lost_amount
from cachepin.desktop.widgets.plot import ThemedPlot
from cachepin.desktop.widgets.theme import colours
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import Measure
from cachepin.usage.coverage import Days
from cachepin.usage.groups import Group

_FEWEST_DAYS_IN_VIEW = 7  # so that the bar of a single day does not fill the plot
_MOST_DATE_LABELS = 4  # more would overlap
_BAR_WIDTH = 0.7
_MARGIN_IN_DAYS = 0.6
_HEADROOM = 1.08


class DayPlot(ThemedPlot):
    """A day's place is its number in the calendar, so a day without requests leaves a gap."""

    opened = Signal(object)
    """Gives the day that was clicked."""

    def __init__(self) -> None:
        super().__init__("Use by day")
        self.days_by_number: dict[int, Group] = {}
        self.setMouseEnabled(x=False, y=False)
        self.getAxis("left").setStyle(maxTickLevel=0, tickLength=0)
        self.getAxis("left").enableAutoSIPrefix(False)
        self.getAxis("bottom").setStyle(hideOverlappingLabels=False, tickLength=0, tickTextOffset=5)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.scene().sigMouseClicked.connect(lambda event: self._clicked(event.scenePos()))

    def show_days(self, days: Sequence[Group], shown: Days, measure: Measure) -> None:
        self.days_by_number = {date.fromisoformat(day.name).toordinal(): day for day in days}
        self.clear()
        self._lay_out(shown)
        self.getAxis("left").tickStrings = _dollar_ticks if measure is Measure.DOLLARS else _token_ticks
        used = np.array([measure.amount(day.totals) for day in days], float)
        lost = np.array([lost_amount(day.totals, measure) for day in days], float)
        self._add_bars(np.zeros(len(days)), used, colours().bar)
        self._add_bars(used - lost, lost, colours().loss)
        self.setYRange(0, (used.max(initial=0) or 1) * _HEADROOM, padding=0)

    def _add_bars(self, bottoms: np.ndarray, heights: np.ndarray, colour: str) -> None:
        drawn = heights > 0
        if drawn.any():
            x = np.array(list(self.days_by_number))[drawn]
            outline = pg.mkPen(colour)  # keeps a day visible among hundreds
            self.addItem(
                pg.BarGraphItem(
                    x=x, y0=bottoms[drawn], height=heights[drawn], width=_BAR_WIDTH, brush=colour, pen=outline
                )
            )

    def _lay_out(self, shown: Days) -> None:
        last = shown.last.toordinal()
        first = min(shown.first.toordinal(), last - _FEWEST_DAYS_IN_VIEW + 1)
        step = (last - first) // _MOST_DATE_LABELS + 1
        pattern = "%d %b" if shown.first.year == shown.last.year or step < 31 else "%b %Y"
        labelled = range(first + step // 2, last - step // 4 + 1, step)  # a label at an end would be cut off
        self.getAxis("bottom").setTicks([[(day, date.fromordinal(day).strftime(pattern)) for day in labelled]])
        self.setXRange(first - _MARGIN_IN_DAYS, last + _MARGIN_IN_DAYS, padding=0.01)

    def _clicked(self, point: QPointF) -> None:
        day = self.days_by_number.get(round(self.getViewBox().mapSceneToView(point).x()))
        if day:
            self.opened.emit(day)


def _dollar_ticks(values: list[float], *_: object) -> list[str]:
    return [f"${value:,.6g}" for value in values]


def _token_ticks(values: list[float], *_: object) -> list[str]:
    return [formatting.short_tokens(value) for value in values]
