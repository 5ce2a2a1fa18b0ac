"""Lays a session's calls out in lanes, and paints them."""

import math
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen

from cachepin.analysis import words
from cachepin.analysis.causes import Cause
from cachepin.analysis.observed import FIVE_MINUTES
from cachepin.desktop.dashboard.data import SessionView
from cachepin.desktop.theme import colours
from cachepin.ledger.reader import CallPoint

LANE_PIXELS = 44
LABEL_PIXELS = 26
_PLAIN, _REBUILD, _COMPACTION = range(3)
Floats = NDArray[np.float64]


@dataclass
class Lane:
    name: str
    calls: list[CallPoint]
    x: Floats
    stacks: Floats
    """For each call: read, estimated as reusable, created, uncached."""
    marks: NDArray[np.int64]
    top: float
    weight: float = 1
    pixels: tuple[float, float] = (0, 0)
    """Where it was last painted, from its top to its baseline."""


def _stack(call: CallPoint) -> tuple[int, int, int, int]:
    reusable = (call.reusable or 0) if call.read is None else 0
    return call.read or 0, reusable, call.creation or 0, max(0, (call.input or 0) - reusable)


def _round_up(value: float) -> float:
    unit: float = 10 ** math.floor(math.log10(max(value, 10))) / 2
    return math.ceil(max(value, 10) / unit) * unit


def lay_out(
    view: SessionView, agent: str | None, by_time: bool, most_lanes: int
) -> tuple[list[Lane], list[tuple[float, float, float]]]:
    """The lanes, and each idle gap's start, end and seconds."""
    calls = [call for call in view.calls if agent in (None, call.agent)]
    times = np.array([call.started for call in calls])
    xs = times if by_time else np.arange(1.0, len(calls) + 1)
    agents = [one for one in view.lanes if agent in (None, one)]
    own = agents if len(agents) <= most_lanes else agents[: most_lanes - 1]
    names = [view.lanes[one] for one in own] + [f"{len(agents) - len(own)} more subagents"]
    numbers = {one: number for number, one in enumerate(own)}
    lane_of = np.array([numbers.get(call.agent, len(own)) for call in calls])
    marks = {
        rebuild.id: _REBUILD if rebuild.lost_tokens else _COMPACTION * (rebuild.cause == Cause.COMPACTION)
        for rebuild in view.rebuilds.values()
    }
    lanes = []
    for number in np.unique(lane_of):
        members = [calls[index] for index in np.flatnonzero(lane_of == number)]
        stacks, marked = (
            np.array(list(map(_stack, members)), float),
            np.array([marks.get(call.id, _PLAIN) for call in members]),
        )
        lanes.append(
            Lane(names[number], members, xs[lane_of == number], stacks, marked, _round_up(stacks.sum(axis=1).max()))
        )
    if lanes:
        lanes[0].weight = max(2.5, len(lanes) * 0.8)
    idle = np.diff(times)
    return lanes, [(xs[index], xs[index + 1], idle[index]) for index in np.flatnonzero(idle > FIVE_MINUTES)]


class LanesItem(pg.GraphicsObject):  # type: ignore[misc]
    """Paints in pixels, and at most one call to a pixel, so that its speed does not depend on the session's length."""

    def __init__(self) -> None:
        super().__init__()
        self.lanes: list[Lane] = []
        self.gaps: list[tuple[float, float, float]] = []
        self.spacing = 1.0
        self.selected: int | None = None

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: object) -> None:
        view = self.viewRect()
        area = painter.transform().mapRect(view)
        painter.resetTransform()
        scale = area.width() / view.width()

        def pixel(x: Floats) -> Floats:
            return np.asarray(area.left() + (x - view.left()) * scale)

        self._paint_gaps(painter, area, pixel(np.array([gap[:2] for gap in self.gaps]).reshape(-1, 2)))
        room, top = max(area.height() - LABEL_PIXELS * len(self.lanes), 0), area.top()
        for lane in self.lanes:
            bottom = top + LABEL_PIXELS + room * lane.weight / sum(one.weight for one in self.lanes)
            lane.pixels, top = (top, bottom), bottom
            self._paint_lane(painter, area, lane, pixel(lane.x), min(max(self.spacing * scale * 0.8, 1), 36))

    def _paint_gaps(self, painter: QPainter, area: QRectF, spans: Floats) -> None:
        used, free_from = colours(), area.left()
        middles = spans.mean(axis=1)
        visible = np.flatnonzero((middles >= area.left()) & (middles <= area.right()))
        for index in visible[np.unique(middles[visible] // 8, return_index=True)[1]]:
            middle, text = middles[index], f"idle {words.duration(self.gaps[index][2])}"
            painter.setPen(QPen(QColor(used.uncached), 1, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(middle, area.top() + LABEL_PIXELS - 8, middle, area.bottom()))
            if free_from <= middle <= area.right() - (width := painter.fontMetrics().horizontalAdvance(text) + 8):
                painter.setPen(QColor(used.muted))
                painter.drawText(QPointF(middle + 4, area.top() + LABEL_PIXELS + 3), text)
                free_from = middle + width

    def _paint_lane(self, painter: QPainter, area: QRectF, lane: Lane, x: Floats, width: float) -> None:
        used, (top, bottom) = colours(), lane.pixels
        shown = np.flatnonzero((x > area.left() - width) & (x < area.right() + width))
        # Of the calls on one pixel, the one that says most: a rebuild, or else the one that wrote most.
        shown = shown[np.lexsort((-lane.stacks[shown, 2:].sum(axis=1), lane.marks[shown] == _PLAIN))]
        shown = shown[np.unique(x[shown].astype(int), return_index=True)[1]]
        heights = lane.stacks[shown] * (bottom - top - LABEL_PIXELS) / lane.top
        tops, lefts = bottom - heights.cumsum(axis=1), np.round(x[shown] - width / 2)
        estimate = QBrush(QColor(used.read), Qt.BrushStyle.Dense4Pattern)
        painter.setPen(Qt.PenStyle.NoPen)
        for part, brush in enumerate((QColor(used.read), estimate, QColor(used.creation), QColor(used.uncached))):
            painter.setBrush(brush)
            bars = np.column_stack((lefts, tops[:, part], np.full(len(shown), round(width)), heights[:, part]))
            if rectangles := [QRectF(*bar) for bar in bars[heights[:, part] > 0.05].tolist()]:
                painter.drawRects(rectangles)
        self._paint_marks(painter, lane.marks[shown], x[shown], tops[:, -1])
        for index in (index for index in shown if lane.calls[index].id == self.selected):
            painter.setPen(QPen(QColor(used.text), 1.5))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            peak = tops[shown == index][0, -1]
            painter.drawRect(QRectF(x[index] - width / 2 - 1, peak - 1, width + 2, bottom - peak + 1))
        painter.setPen(QColor(used.line))
        painter.drawLine(QLineF(area.left(), bottom, area.right(), bottom))
        painter.setPen(QColor(used.muted))
        title, scale = (
            QRectF(area.left() + 2, top + 1, area.width() - 4, 16),
            f"0 to {words.short_tokens(lane.top)} tokens",
        )
        painter.drawText(title, Qt.AlignmentFlag.AlignRight, scale)
        painter.setPen(QColor(used.text))
        painter.drawText(
            title, 0, painter.fontMetrics().elidedText(lane.name, Qt.TextElideMode.ElideRight, int(area.width()) - 150)
        )

    def _paint_marks(self, painter: QPainter, marks: NDArray[np.int64], x: Floats, peaks: Floats) -> None:
        used = colours()
        shapes = {
            _REBUILD: (used.loss, ((-5, -10), (5, -10), (0, -2))),
            _COMPACTION: (used.good, ((0, -12), (5, -7), (0, -2), (-5, -7))),
        }
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for mark, (colour, corners) in shapes.items():
            painter.setBrush(QColor(colour))
            marked = np.flatnonzero(marks == mark)
            for index in marked[np.unique(x[marked] // 5, return_index=True)[1]]:
                painter.drawPolygon([QPointF(x[index] + across, peaks[index] + up) for across, up in corners])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
