"""The chart of one session: zooming, following, and choosing a call with the mouse or the keys."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent

from cachepin.desktop.dashboard.data import SessionView
from cachepin.desktop.dashboard.lanes import LANE_PIXELS, LanesItem, lay_out
from cachepin.desktop.theme import colours
from cachepin.ledger.reader import CallPoint

KEYS = "Left and Right choose a request, N and P a rebuild. Plus and Minus zoom, and Home shows all."
_FEWEST_PLACES = 20
_REACH_PIXELS = 20


class ThemedPlot(pg.PlotWidget):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__(enableMenu=False)
        self.setAccessibleName(name)
        self.hideButtons()
        self.setMouseEnabled(y=False)
        self.recolour()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self.__dict__.get("plotItem"):
            self.recolour()

    def recolour(self) -> None:
        self.setBackground(colours().card)
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(colours().line)
            self.getAxis(side).setTextPen(colours().muted)


class _RequestAxis(pg.AxisItem):  # type: ignore[misc]
    def tickSpacing(self, *arguments: Any) -> list[tuple[float, float]]:
        return [
            (spacing, offset)
            for spacing, offset in super().tickSpacing(*arguments)
            if spacing >= 1 and spacing % 1 == 0
        ][:2]


class Chart(ThemedPlot):
    hovered = Signal(object)
    chosen = Signal(object)
    following_changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__("Tokens per request")
        self.setAccessibleDescription(KEYS)
        self.view: SessionView | None = None
        self.item = LanesItem()
        self.following = True
        self._shown: tuple[object, ...] = ()
        self._by_time: bool | None = None
        self._span: float | None = None
        self._agent: str | None = None
        self._most_lanes = 3
        self._places: list[tuple[float, CallPoint]] = []
        self.hideAxis("left")
        self.addItem(self.item, ignoreBounds=True)
        self.setYRange(0, 1, padding=0)
        self.getViewBox().sigRangeChangedManually.connect(self._moved)
        self.getViewBox().sigResized.connect(self._fit_lanes)
        self.scene().sigMouseMoved.connect(lambda point: self.hovered.emit(self.call_at(point)))
        self.scene().sigMouseClicked.connect(lambda event: self.choose(self.call_at(event.scenePos())))

    def show_session(self, view: SessionView | None, agent: str | None, by_time: bool) -> None:
        self.view, self._agent = view, agent
        self.item.lanes, self.item.gaps = lay_out(view, agent, by_time, self._most_lanes) if view else ([], [])
        places = (place for lane in self.item.lanes for place in zip(lane.x.tolist(), lane.calls, strict=True))
        self._places = sorted(places, key=lambda place: place[0])
        steps = np.diff([x for x, _ in self._places])
        self.item.spacing = max(float(np.percentile(steps, 30)), 0.02) if by_time and len(steps) else 1
        if by_time != self._by_time:
            self._by_time = by_time
            self.setAxisItems({"bottom": (pg.DateAxisItem if by_time else _RequestAxis)(orientation="bottom")})
            self.recolour()
        if self._shown != (shown := (view and view.id, agent, by_time)):
            self._shown, self._span = shown, None
            self.follow(True)
        elif self.following:
            self.follow(True)
        self.item.update()

    def _fit_lanes(self) -> None:
        if self._most_lanes != (most := max(3, int(self.getViewBox().height()) // LANE_PIXELS - 1)):
            self._most_lanes = most
            self.show_session(self.view, self._agent, bool(self._by_time))

    def follow(self, on: bool) -> None:
        """Keeps the latest request in view, at the zoom that was chosen."""
        self.following = on
        self.following_changed.emit(on)
        if on and self._places:
            first, last = self._places[0][0], self._places[-1][0]
            margin = max(self.item.spacing * 0.7, (self._span or last - first) * 0.015)
            start = last + margin - self._span if self._span else first - margin
            self.setXRange(
                start, max(last + margin, start + (self._span or self.item.spacing * _FEWEST_PLACES)), padding=0
            )

    def show_all(self) -> None:
        self._span = None
        self.follow(True)

    def _moved(self) -> None:
        self._span = self.viewRect().width()
        self.follow(False)

    def call_at(self, point: QPointF) -> CallPoint | None:
        for lane in self.item.lanes:
            if lane.pixels[0] <= point.y() <= lane.pixels[1]:
                box = self.getViewBox()
                distances = np.abs(lane.x - box.mapSceneToView(point).x()) / box.viewPixelSize()[0]
                nearest = int(np.argmin(distances - 2 * (lane.marks > 0)))  # a mark is wider than a thin bar
                return lane.calls[nearest] if distances[nearest] <= _REACH_PIXELS else None
        return None

    def choose(self, call: CallPoint | None) -> None:
        self.item.selected = call.id if call else None
        self.item.update()
        self.chosen.emit(call)
        left, right = self.viewRange()[0]
        for x in (x for x, other in self._places if other == call and not left <= x <= right):
            self.setXRange(x - (right - left) / 2, x + (right - left) / 2, padding=0)
            self._moved()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, code = Qt.Key, event.key()
        if code in (key.Key_Left, key.Key_Right, key.Key_N, key.Key_P):
            self._step(forward=code in (key.Key_Right, key.Key_N), rebuilds_only=code in (key.Key_N, key.Key_P))
        elif code in (key.Key_Plus, key.Key_Equal, key.Key_Minus):
            centre = next((QPointF(x, 0) for x, call in self._places if call.id == self.item.selected), None)
            self.getViewBox().scaleBy(x=1.5 if code == key.Key_Minus else 1 / 1.5, center=centre)
            self._moved()
        elif code == key.Key_Home:
            self.show_all()
        else:
            event.ignore()

    def _step(self, *, forward: bool, rebuilds_only: bool) -> None:
        calls = [call for _, call in self._places][:: 1 if forward else -1]
        start = next((index + 1 for index, call in enumerate(calls) if call.id == self.item.selected), 0)
        rebuilds = self.view.rebuilds if self.view else {}
        later = (
            call
            for call in calls[start:]
            if not rebuilds_only or (call.id in rebuilds and rebuilds[call.id].lost_tokens)
        )
        if call := next(later, None):
            self.choose(call)
