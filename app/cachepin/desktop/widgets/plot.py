"""A plot in the theme's colours."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent

from cachepin.desktop.widgets.theme import colours


class ThemedPlot(pg.PlotWidget):  # type: ignore[misc]
    _has_axes = False  # Qt sends the first events while pyqtgraph is still building the plot

    def __init__(self, name: str) -> None:
        super().__init__(enableMenu=False)
        self._has_axes = True
        self.setAccessibleName(name)
        self.hideButtons()
        self.setMouseEnabled(y=False)
        self.recolour()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._has_axes:
            self.recolour()

    def recolour(self) -> None:
        theme = colours()
        self.setBackground(theme.card)
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setPen(theme.line)
            axis.setTextPen(theme.muted)
