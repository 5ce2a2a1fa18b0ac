"""The period, day by day."""

from datetime import date

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from cachepin.analysis import words
from cachepin.analysis.totals import Totals
from cachepin.desktop.dashboard.legend import Legend, LegendEntry
from cachepin.desktop.dashboard.plot import ThemedPlot
from cachepin.desktop.dashboard.summary import Summary
from cachepin.desktop.dashboard.table import Column, Row, Table
from cachepin.desktop.dashboard.timeline import Floats
from cachepin.desktop.layouts import SPACE, Stretch, card, holding, row
from cachepin.desktop.theme import colours
from cachepin.desktop.widgets import label

_MOST_DATE_LABELS = 7  # more would overlap
_FEWEST_DAYS_IN_VIEW = 7  # so that the bar of a single day does not fill the plot
_SMALLEST_TOKEN_SCALE = 1000  # so that an empty plot has a scale too
_AXIS_WIDTH = 48  # the same in both plots, so that their days line up
_BAR_WIDTH = 0.7
_MARGIN_IN_DAYS = 0.6
_RATIO_RANGE = (-0.05, 1.08)  # with room for a dot at 0% and at 100%
_TOKEN_HEADROOM = 1.05

_COLUMNS = (
    Column("Day"),
    Column("Requests", 8, figures=True),
    Column("Hit ratio", 10, figures=True),
    Column("Spent", 8, figures=True),
    Column("Lost", 7, figures=True),
)
_LEGEND = (
    LegendEntry("■", "Lost to rebuilds", lambda theme: theme.loss),
    LegendEntry("■", "New text", lambda theme: theme.uncached),
)


class TrendPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.ratios = ThemedPlot("Hit ratio by day")
        self.tokens = ThemedPlot("Tokens not read from the cache, by day")
        self.days = Table("Days", _COLUMNS)
        self.tokens.setXLink(self.ratios)
        self.ratios.getAxis("left").tickStrings = _percent_ticks
        self.tokens.getAxis("left").tickStrings = _token_ticks
        for plot in (self.ratios, self.tokens):
            plot.getAxis("left").setWidth(_AXIS_WIDTH)
            plot.getAxis("left").setStyle(maxTickLevel=0)
            plot.showGrid(y=True, alpha=0.5)

        ratios_heading = label("Hit ratio, on days with requests", role="strong")
        tokens_title = label("Tokens not read from the cache", role="strong", wrap=False)
        tokens_heading = row(tokens_title, SPACE, Legend(_LEGEND))
        plots = card(ratios_heading, Stretch(self.ratios), tokens_heading, Stretch(self.tokens))
        holding(self, row(Stretch(plots, 5), Stretch(self.days, 3)))

    def show_summary(self, summary: Summary) -> None:
        by_day = summary.report.days
        days = sorted(day for day in by_day if by_day[day].requests)
        totals = [by_day[day] for day in days]
        self.days.show_rows([_day_row(day, by_day[day]) for day in reversed(days)])

        ticks = _date_ticks(days)
        for plot in (self.ratios, self.tokens):
            plot.clear()
            plot.getAxis("bottom").setTicks([ticks])
        self._plot_ratios(totals)
        self._plot_tokens(totals)

    def _plot_ratios(self, days: list[Totals]) -> None:
        ratios = np.array([day.hit_ratio for day in days], float)  # None becomes NaN, and leaves a gap
        colour = colours().read
        if not np.isnan(ratios).all():
            self.ratios.plot(
                np.arange(len(days)),
                ratios,
                pen=pg.mkPen(colour, width=2),
                symbol="o",
                symbolSize=6,
                symbolPen=None,
                symbolBrush=colour,
                antialias=True,
            )
        last_day = max(len(days), _FEWEST_DAYS_IN_VIEW) - 1
        self.ratios.setRange(xRange=(-_MARGIN_IN_DAYS, last_day + _MARGIN_IN_DAYS), yRange=_RATIO_RANGE, padding=0)

    def _plot_tokens(self, days: list[Totals]) -> None:
        lost = np.array([day.lost_tokens for day in days], float)
        new = np.array([_new_tokens(day) for day in days], float)
        if days:
            self._add_bars(lost, np.zeros(len(days)), colours().loss)
            self._add_bars(new, lost, colours().uncached)
        scale = np.max(lost + new, initial=_SMALLEST_TOKEN_SCALE)
        self.tokens.setYRange(0, scale * _TOKEN_HEADROOM)

    def _add_bars(self, heights: Floats, bottoms: Floats, colour: str) -> None:
        x = np.arange(len(heights))
        bars = pg.BarGraphItem(x=x, y0=bottoms, height=heights, width=_BAR_WIDTH, brush=colour, pen=pg.mkPen(None))
        self.tokens.addItem(bars)


def _new_tokens(totals: Totals) -> int:
    not_read = totals.measured_prompt_tokens - (totals.cache_read_tokens or 0)
    return max(0, not_read - totals.lost_tokens)


def _day_row(day: str, totals: Totals) -> Row:
    return Row(day, (day, f"{totals.requests:,}", words.percent(totals.hit_ratio), totals.spent, totals.lost))


def _date_ticks(days: list[str]) -> list[tuple[int, str]]:
    """Each tick's place and text."""
    days_per_tick = len(days) // _MOST_DATE_LABELS + 1
    ticks = []
    for index in range(0, len(days), days_per_tick):
        day = date.fromisoformat(days[index])
        ticks.append((index, f"{day:%d %b %y}"))
    return ticks


def _percent_ticks(values: list[float], *_: object) -> list[str]:
    return [f"{value:.0%}" for value in values]


def _token_ticks(values: list[float], *_: object) -> list[str]:
    return [words.short_tokens(value) for value in values]
