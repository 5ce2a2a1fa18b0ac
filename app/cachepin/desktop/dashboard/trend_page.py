"""The period, day by day."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from cachepin.desktop.dashboard.cost_plot import CostPlot, DayPlot
from cachepin.desktop.dashboard.part_colours import legend_of
from cachepin.desktop.dashboard.query import Focus
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.widgets.layouts import Stretch, card, holding, row
from cachepin.desktop.widgets.legend import Legend
from cachepin.desktop.widgets.makers import label
from cachepin.desktop.widgets.table import Column, Row, Table
from cachepin.desktop.widgets.theme import colours
from cachepin.pricing import formatting
from cachepin.usage.groups import Group, Grouping

_MOST_DATE_LABELS = 7  # more would overlap
_RATIO_RANGE = (-0.05, 1.08)  # with room for a dot at 0% and at 100%
_COLUMNS = (
    Column("Day"),
    Column("Requests", 8, figures=True),
    Column("Hit ratio", 10, figures=True),
    Column("Cost", 8, figures=True),
    Column("Lost", 7, figures=True),
)


class TrendPage(QWidget):
    def __init__(self, open_sessions: Callable[[Focus], object]) -> None:
        super().__init__()
        self.cost = CostPlot("Cost by day", _MOST_DATE_LABELS)
        self.ratios = DayPlot("Hit ratio by day", _MOST_DATE_LABELS)
        self.ratios.getAxis("left").tickStrings = _percent_ticks
        self.days = Table("Days", _COLUMNS)
        self.heading = label(role="strong")
        self.legend = Legend()

        ratios_heading = label("Hit ratio", role="strong")
        plots = card(self.heading, self.legend, Stretch(self.cost, 2), ratios_heading, Stretch(self.ratios))
        holding(self, row(Stretch(plots, 3), Stretch(self.days, 2)))
        for plot in (self.cost, self.ratios):
            plot.opened.connect(lambda day: open_sessions(Focus.on_a_group(Grouping.DAY, day)))
        self.days.itemActivated.connect(lambda: open_sessions(Focus.on_a_group(Grouping.DAY, self._selected_day())))
        self._days: list[Group] = []

    def _selected_day(self) -> Group:
        return next(day for day in self._days if day.key == self.days.current_key)

    def show_summary(self, summary: Summary) -> None:
        self._days = summary.days
        measure = summary.report.measure
        parts = measure.parts(summary.report.totals)
        self.heading.setText(f"{summary.measured}, on days with requests")
        self.legend.show_entries(legend_of(part for part, amount in parts.items() if amount > 0))
        self.days.show_rows([_day_row(day) for day in reversed(self._days)])
        self.cost.show_days(self._days, measure)
        self._plot_ratios()

    def _plot_ratios(self) -> None:
        self.ratios.lay_out(self._days)
        ratios = np.array([day.totals.hit_ratio for day in self._days], float)  # None becomes NaN, and leaves a gap
        colour = colours().read
        if not np.isnan(ratios).all():
            self.ratios.plot(
                np.arange(len(ratios)),
                ratios,
                pen=pg.mkPen(colour, width=2),
                symbol="o",
                symbolSize=6,
                symbolPen=None,
                symbolBrush=colour,
                antialias=True,
            )
        self.ratios.setYRange(*_RATIO_RANGE, padding=0)


def _day_row(day: Group) -> Row:
    totals = day.totals
    return Row(
        day.key, (day.name, f"{totals.requests:,}", formatting.percent(totals.hit_ratio), totals.spent, totals.lost)
    )


def _percent_ticks(values: list[float], *_: object) -> list[str]:
    return [f"{value:.0%}" for value in values]
