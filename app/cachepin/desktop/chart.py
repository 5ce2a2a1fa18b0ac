"""Read, created and uncached tokens for each request."""

import numpy as np
import pyqtgraph as pg

from cachepin.ledger.reader import CallPoint

SERIES = (("Read from cache", "#0072b2"), ("Created", "#e69f00"), ("Uncached", "#8c8c8c"))


class Chart(pg.PlotWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(background="w")
        self.calls: list[CallPoint] = []
        self.setLabels(left="Tokens", bottom="Request")
        self.addLegend()
        self._bars = [pg.BarGraphItem(x=[], height=[], width=0.8, brush=fill, name=name) for name, fill in SERIES]
        for bars in self._bars:
            self.addItem(bars)

    def show_calls(self, calls: list[CallPoint]) -> None:
        self.calls = calls
        heights = np.array([(call.read or 0, call.creation or 0, call.input or 0) for call in calls]).reshape(-1, 3)
        for index, bars in enumerate(self._bars):
            bars.setOpts(x=np.arange(len(calls)) + 1, y0=heights[:, :index].sum(axis=1), height=heights[:, index])
