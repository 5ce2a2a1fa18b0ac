"""The period, day by day."""

from datetime import date

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QWidget

from cachepin.analysis import words
from cachepin.analysis.totals import Totals
from cachepin.desktop.dashboard.chart import ThemedPlot
from cachepin.desktop.dashboard.data import Summary
from cachepin.desktop.dashboard.legend import Legend
from cachepin.desktop.dashboard.table import Row, Table
from cachepin.desktop.theme import colours
from cachepin.desktop.widgets import card, holding, label, row

_MOST_LABELS = 7


class TrendPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.ratios, self.tokens = ThemedPlot("Hit ratio by day"), ThemedPlot("Tokens not read from the cache, by day")
        self.days = Table("Days", {"Day": 0, "Requests": -8, "Hit ratio": -10, "Spent": -8, "Lost": -7})
        self.tokens.setXLink(self.ratios)
        self.tokens.getAxis("left").tickStrings = lambda values, *_: list(map(words.short_tokens, values))
        self.ratios.getAxis("left").tickStrings = lambda values, *_: [f"{value:.0%}" for value in values]
        for plot in (self.ratios, self.tokens):
            plot.getAxis("left").setWidth(48)
            plot.getAxis("left").setStyle(maxTickLevel=0)
            plot.showGrid(y=True, alpha=0.5)
        legend = Legend(("■", "loss", "Lost to rebuilds"), ("■", "uncached", "New text"))
        second = row(label("Tokens not read from the cache", role="strong", wrap=False), None, legend)
        self.figure = card(
            label("Hit ratio, on days with requests", role="strong"), (self.ratios, 1), second, (self.tokens, 1)
        )
        holding(self, row((self.figure, 5), (self.days, 3)))

    def show_summary(self, summary: Summary) -> None:
        days = sorted((day, totals) for day, totals in summary.report.days.items() if totals.requests)
        cells = (
            (day, f"{one.requests:,}", words.percent(one.hit_ratio), one.spent, one.lost) for day, one in reversed(days)
        )
        self.days.show_rows([Row(texts[0], texts) for texts in cells])
        x, used = np.arange(len(days)), colours()
        ratios = np.array([totals.hit_ratio for _, totals in days], float)
        lost, fresh = np.array([_not_read(totals) for _, totals in days], float).reshape(-1, 2).T
        labels = [(index, f"{date.fromisoformat(day):%d %b %y}") for index, (day, _) in enumerate(days)]
        for plot in (self.ratios, self.tokens):
            plot.clear()
            plot.getAxis("bottom").setTicks([labels[:: len(labels) // _MOST_LABELS + 1]])
        if not np.isnan(ratios).all():
            self.ratios.plot(
                x,
                ratios,
                pen=pg.mkPen(used.read, width=2),
                symbol="o",
                symbolSize=6,
                symbolPen=None,
                symbolBrush=used.read,
                antialias=True,
            )
        for base, heights, colour in ((0 * lost, lost, used.loss), (lost, fresh, used.uncached)) if days else ():
            self.tokens.addItem(
                pg.BarGraphItem(x=x, y0=base, height=heights, width=0.7, brush=colour, pen=pg.mkPen(None))
            )
        self.ratios.setRange(xRange=(-0.6, max(len(days), _MOST_LABELS) - 0.4), yRange=(-0.05, 1.08), padding=0)
        self.tokens.setYRange(0, max([*(lost + fresh), 1000]) * 1.05)


def _not_read(totals: Totals) -> tuple[int, int]:
    return totals.lost_tokens, max(
        0, totals.measured_prompt_tokens - (totals.cache_read_tokens or 0) - totals.lost_tokens
    )
