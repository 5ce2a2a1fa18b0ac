"""The chart of one session: zooming, following, and choosing a call with the mouse or the keys."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent

from cachepin.desktop.dashboard.sessions.lanes import LanesItem
from cachepin.desktop.dashboard.sessions.session_view import SessionView
from cachepin.desktop.dashboard.sessions.timeline import Axis, Lane, Mark, Timeline, lay_out
from cachepin.desktop.widgets.plot import ThemedPlot
from cachepin.ledger.read.reader import CallPoint

KEYS = "Left and Right choose a request, N and P a rebuild. Plus and Minus zoom, and Home shows all."

_ZOOM_PER_KEY_PRESS = 1.5
_LANE_PIXELS = 44  # a lane's title, and bars that can still be read
_FEWEST_LANES = 3  # the main conversation, one subagent, and the rest
_FEWEST_STEPS_IN_VIEW = 20  # so that a new session fills from the left, and its bars keep their places

# The space at each end of the chart is the larger of these two.
_MARGIN_IN_STEPS = 0.7
_MARGIN_AS_SHARE_OF_VIEW = 0.015

_REACH_PIXELS = 20  # how far from a bar the mouse may be and still point at it
_MARK_REACH_PIXELS = 2  # a mark is wider than a thin bar, so it wins over a slightly nearer neighbour


class _RequestAxis(pg.AxisItem):  # type: ignore[misc]
    def tickSpacing(self, *arguments: Any) -> list[tuple[float, float]]:
        """Only the major and the minor ticks, and none between two requests."""
        levels = []
        for spacing, offset in super().tickSpacing(*arguments):
            if spacing >= 1 and spacing % 1 == 0:
                levels.append((spacing, offset))
        return levels[:2]


class Chart(ThemedPlot):
    hovered = Signal(object)
    chosen = Signal(object)
    following_changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__("Tokens per request")
        self.setAccessibleDescription(KEYS)
        self.view: SessionView | None = None
        self.following = True
        self._item = LanesItem()
        self._only_agent: str | None = None
        self._axis: Axis | None = None
        self._zoomed_width: float | None = None
        """How much of the axis the user has zoomed to. None shows the whole session."""
        self._most_lanes = _FEWEST_LANES

        self.hideAxis("left")
        self.addItem(self._item, ignoreBounds=True)
        self.setYRange(0, 1, padding=0)
        self.getViewBox().sigRangeChangedManually.connect(self._moved_by_user)
        self.getViewBox().sigResized.connect(self._fit_lanes)
        self.scene().sigMouseMoved.connect(lambda point: self.hovered.emit(self.call_at(point)))
        self.scene().sigMouseClicked.connect(lambda event: self.choose(self.call_at(event.scenePos())))

    @property
    def timeline(self) -> Timeline:
        return self._item.timeline

    def show_session(self, view: SessionView, only_agent: str | None, axis: Axis) -> None:
        same_session = self.view is not None and self.view.id == view.id
        is_an_update = same_session and only_agent == self._only_agent and axis is self._axis
        self.view = view
        self._only_agent = only_agent
        self._item.timeline = lay_out(view, only_agent, axis, self._most_lanes)
        if axis is not self._axis:
            self._use_axis(axis)

        if not is_an_update:
            self.show_all()
        elif self.following:
            self.follow(True)
        self._item.update()

    def _use_axis(self, axis: Axis) -> None:
        self._axis = axis
        if axis is Axis.TIME:
            self.setAxisItems({"bottom": pg.DateAxisItem(orientation="bottom")})
        else:
            self.setAxisItems({"bottom": _RequestAxis(orientation="bottom")})
        self.recolour()

    def _fit_lanes(self) -> None:
        fitting = int(self.getViewBox().height()) // _LANE_PIXELS
        most_lanes = max(_FEWEST_LANES, fitting - 1)  # one fewer, as the main conversation's lane is taller
        if most_lanes == self._most_lanes:
            return
        self._most_lanes = most_lanes
        if self.view and self._axis:
            self.show_session(self.view, self._only_agent, self._axis)

    def follow(self, on: bool) -> None:
        """Keeps the latest request in view, at the zoom that the user chose."""
        self.following = on
        self.following_changed.emit(on)
        if on and self.timeline.calls:
            self._scroll_to_latest()

    def _scroll_to_latest(self) -> None:
        first = self.timeline.x[0]
        last = self.timeline.x[-1]
        step = self.timeline.step
        width = self._zoomed_width or last - first
        margin = max(step * _MARGIN_IN_STEPS, width * _MARGIN_AS_SHARE_OF_VIEW)
        right = last + margin
        if self._zoomed_width:
            left = right - self._zoomed_width
        else:
            left = first - margin
            right = max(right, left + step * _FEWEST_STEPS_IN_VIEW)
        self.setXRange(left, right, padding=0)

    def show_all(self) -> None:
        self._zoomed_width = None
        self.follow(True)

    def _moved_by_user(self) -> None:
        self._zoomed_width = self.viewRect().width()
        self.follow(False)

    def call_at(self, point: QPointF) -> CallPoint | None:
        for lane in self.timeline.lanes:
            if lane.top <= point.y() <= lane.baseline:
                return self._nearest_call(lane, point)
        return None

    def _nearest_call(self, lane: Lane, point: QPointF) -> CallPoint | None:
        box = self.getViewBox()
        x_per_pixel, _ = box.viewPixelSize()
        pixels_away = np.abs(lane.x - box.mapSceneToView(point).x()) / x_per_pixel
        head_start = np.where(lane.marks == Mark.NONE, 0, _MARK_REACH_PIXELS)
        nearest = int(np.argmin(pixels_away - head_start))
        if pixels_away[nearest] > _REACH_PIXELS:
            return None
        return lane.calls[nearest]

    def choose(self, call: CallPoint | None) -> None:
        self._item.chosen_id = call.id if call else None
        self._item.update()
        self.chosen.emit(call)
        self._scroll_to_chosen()

    def _chosen_x(self) -> float | None:
        index = self.timeline.index_of(self._item.chosen_id)
        if index is None:
            return None
        return self.timeline.x[index]

    def _scroll_to_chosen(self) -> None:
        x = self._chosen_x()
        in_view = self.viewRect()
        if x is None or in_view.left() <= x <= in_view.right():
            return
        half_width = in_view.width() / 2
        self.setXRange(x - half_width, x + half_width, padding=0)
        self._moved_by_user()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        match event.key():
            case Qt.Key.Key_Right:
                self._step(forward=True, rebuilds_only=False)
            case Qt.Key.Key_Left:
                self._step(forward=False, rebuilds_only=False)
            case Qt.Key.Key_N:
                self._step(forward=True, rebuilds_only=True)
            case Qt.Key.Key_P:
                self._step(forward=False, rebuilds_only=True)
            case Qt.Key.Key_Plus | Qt.Key.Key_Equal:
                self._scale_view(1 / _ZOOM_PER_KEY_PRESS)
            case Qt.Key.Key_Minus:
                self._scale_view(_ZOOM_PER_KEY_PRESS)
            case Qt.Key.Key_Home:
                self.show_all()
            case _:
                event.ignore()

    def _scale_view(self, factor: float) -> None:
        """Around the chosen call, if there is one."""
        x = self._chosen_x()
        centre = None if x is None else QPointF(x, 0)
        self.getViewBox().scaleBy(x=factor, center=centre)
        self._moved_by_user()

    def _step(self, *, forward: bool, rebuilds_only: bool) -> None:
        for call in self._calls_beyond_chosen(forward):
            if not rebuilds_only or self._lost_tokens(call):
                self.choose(call)
                return

    def _calls_beyond_chosen(self, forward: bool) -> list[CallPoint]:
        """The nearest comes first. With none chosen, all of them."""
        calls = self.timeline.calls
        index = self.timeline.index_of(self._item.chosen_id)
        if index is not None:
            calls = calls[index + 1 :] if forward else calls[:index]
        return calls if forward else list(reversed(calls))

    def _lost_tokens(self, call: CallPoint) -> int:
        if self.view and call.id in self.view.rebuilds:
            return self.view.rebuilds[call.id].lost_tokens
        return 0
