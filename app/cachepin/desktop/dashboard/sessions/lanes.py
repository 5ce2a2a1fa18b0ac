"""Paints the lanes of a timeline."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPen

from cachepin.desktop.dashboard.sessions.timeline import Floats, Integers, Lane, Mark, Segment, Timeline
from cachepin.desktop.widgets.theme import colours
from cachepin.pricing import formatting

# Sizes are in pixels.
_HEADING_HEIGHT = 26  # above a lane's bars: its title, and room for a mark on the tallest bar
_TITLE_HEIGHT = 16
_SCALE_TEXT_WIDTH = 150
_WIDEST_BAR = 36
_BAR_SHARE_OF_STEP = 0.8  # the rest is the space between bars
_THINNEST_SEGMENT = 0.05  # anything less would not show

# Closer than this, they would run together, so only one is drawn.
_MARK_DISTANCE = 5
_GAP_DISTANCE = 8

# Corners, measured from the top of the bar.
_TRIANGLE = ((-5, -10), (5, -10), (0, -2))
_SQUARE = ((-3, -9), (3, -9), (3, -3), (-3, -3))
_DIAMOND = ((0, -12), (5, -7), (0, -2), (-5, -7))


class LanesItem(pg.GraphicsObject):  # type: ignore[misc]
    """Paints at most one call on each pixel, so that a long session is about as fast as a short one."""

    def __init__(self) -> None:
        super().__init__()
        self.timeline = Timeline()
        self.chosen_id: int | None = None

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewRangeChanged(self) -> None:
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: object) -> None:
        canvas = _Canvas(painter, self.viewRect(), self.timeline)
        canvas.place_lanes()
        canvas.paint_gaps()
        for lane in self.timeline.lanes:
            canvas.paint_calls(lane, self.chosen_id)
            canvas.paint_heading(lane)


class _Canvas:
    """One painting of a timeline. It works in pixels, so that zooming does not stretch the text and the marks."""

    def __init__(self, painter: QPainter, in_view: QRectF, timeline: Timeline) -> None:
        self._painter = painter
        self._timeline = timeline
        self._theme = colours()
        self._area = painter.transform().mapRect(in_view)
        painter.resetTransform()
        self._first_x = in_view.left()
        self._pixels_per_x = self._area.width() / in_view.width()
        bar_width = timeline.step * self._pixels_per_x * _BAR_SHARE_OF_STEP
        self._bar_width = min(max(bar_width, 1), _WIDEST_BAR)

    def _to_pixels(self, x: Floats) -> Floats:
        return self._area.left() + (x - self._first_x) * self._pixels_per_x

    def place_lanes(self) -> None:
        lanes = self._timeline.lanes
        room_for_bars = max(self._area.height() - _HEADING_HEIGHT * len(lanes), 0)
        total_weight = sum(lane.weight for lane in lanes)
        top = self._area.top()
        for lane in lanes:
            lane.top = top
            lane.baseline = top + _HEADING_HEIGHT + room_for_bars * lane.weight / total_weight
            top = lane.baseline

    def paint_gaps(self) -> None:
        painter = self._painter
        area = self._area
        gaps = self._timeline.gaps
        pixels = self._to_pixels(np.array([gap.x for gap in gaps]))
        visible = np.flatnonzero((pixels >= area.left()) & (pixels <= area.right()))
        line_top = area.top() + _HEADING_HEIGHT - 8
        text_baseline = area.top() + _HEADING_HEIGHT + 3

        end_of_last_text = area.left()
        for index in _thin_out(visible, pixels, _GAP_DISTANCE):
            x = pixels[index]
            painter.setPen(QPen(QColor(self._theme.uncached), 1, Qt.PenStyle.DashLine))
            painter.drawLine(QLineF(x, line_top, x, area.bottom()))

            text = f"idle {formatting.duration(gaps[index].seconds)}"
            end_of_text = x + painter.fontMetrics().horizontalAdvance(text) + 8
            if x >= end_of_last_text and end_of_text <= area.right():
                painter.setPen(QColor(self._theme.muted))
                painter.drawText(QPointF(x + 4, text_baseline), text)
                end_of_last_text = end_of_text

    def paint_calls(self, lane: Lane, chosen_id: int | None) -> None:
        pixels = self._to_pixels(lane.x)
        shown = self._calls_to_show(lane, pixels)
        centres = pixels[shown]
        room = lane.baseline - lane.top - _HEADING_HEIGHT
        heights = lane.tokens[shown] * room / lane.scale
        tops = lane.baseline - heights.cumsum(axis=1)
        peaks = tops[:, Segment.UNCACHED]
        marks = lane.marks[shown]

        self._painter.setPen(Qt.PenStyle.NoPen)
        for segment in Segment:
            self._paint_bars(self._brush(segment), centres, tops[:, segment], heights[:, segment])
        self._paint_marks(self._theme.loss, _TRIANGLE, centres, peaks, np.flatnonzero(marks == Mark.REBUILD))
        self._paint_marks(self._theme.good, _DIAMOND, centres, peaks, np.flatnonzero(marks == Mark.COMPACTION))
        self._paint_marks(self._theme.text, _SQUARE, centres, peaks, np.flatnonzero(marks == Mark.REFRESH))
        for place, index in enumerate(shown):
            if lane.calls[index].id == chosen_id:
                self._paint_outline(centres[place], peaks[place], lane.baseline)

    def _calls_to_show(self, lane: Lane, pixels: Floats) -> Integers:
        """Where calls share a pixel, a marked one wins, and after that the one with the most tokens not read."""
        left = self._area.left() - self._bar_width
        right = self._area.right() + self._bar_width
        visible = np.flatnonzero((pixels > left) & (pixels < right))
        not_read = lane.tokens[visible, Segment.CREATED] + lane.tokens[visible, Segment.UNCACHED]
        unmarked = lane.marks[visible] == Mark.NONE
        winners_first = visible[np.lexsort((-not_read, unmarked))]  # the last key is compared first
        return _thin_out(winners_first, pixels, distance=1)

    def _brush(self, segment: Segment) -> QBrush:
        match segment:
            case Segment.READ:
                return QBrush(QColor(self._theme.read))
            case Segment.REUSABLE:
                return QBrush(QColor(self._theme.read), Qt.BrushStyle.Dense4Pattern)
            case Segment.CREATED:
                return QBrush(QColor(self._theme.creation))
            case Segment.UNCACHED:
                return QBrush(QColor(self._theme.uncached))

    def _paint_bars(self, brush: QBrush, centres: Floats, tops: Floats, heights: Floats) -> None:
        lefts = np.round(centres - self._bar_width / 2)
        widths = np.full(len(centres), round(self._bar_width))
        bars = np.column_stack((lefts, tops, widths, heights))
        visible_bars = bars[heights > _THINNEST_SEGMENT].tolist()
        if visible_bars:
            self._painter.setBrush(brush)
            self._painter.drawRects([QRectF(*bar) for bar in visible_bars])

    def _paint_marks(
        self, colour: str, corners: tuple[tuple[int, int], ...], centres: Floats, peaks: Floats, marked: Integers
    ) -> None:
        painter = self._painter
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(QColor(colour))
        for index in _thin_out(marked, centres, _MARK_DISTANCE):
            painter.drawPolygon([QPointF(centres[index] + dx, peaks[index] + dy) for dx, dy in corners])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)

    def _paint_outline(self, centre: float, peak: float, baseline: float) -> None:
        bar = QRectF(centre - self._bar_width / 2, peak, self._bar_width, baseline - peak)
        self._painter.setPen(QPen(QColor(self._theme.text), 1.5))
        self._painter.setBrush(Qt.BrushStyle.NoBrush)
        self._painter.drawRect(bar.adjusted(-1, -1, 1, 0))

    def paint_heading(self, lane: Lane) -> None:
        """The lane's baseline, scale and title."""
        painter = self._painter
        area = self._area
        painter.setPen(QColor(self._theme.line))
        painter.drawLine(QLineF(area.left(), lane.baseline, area.right(), lane.baseline))

        heading = QRectF(area.left() + 2, lane.top + 1, area.width() - 4, _TITLE_HEIGHT)
        painter.setPen(QColor(self._theme.muted))
        painter.drawText(heading, Qt.AlignmentFlag.AlignRight, f"context, 0 to {formatting.short_tokens(lane.scale)}")

        room_for_title = int(area.width()) - _SCALE_TEXT_WIDTH
        title = painter.fontMetrics().elidedText(lane.title, Qt.TextElideMode.ElideRight, room_for_title)
        painter.setPen(QColor(self._theme.text))
        painter.drawText(heading, Qt.AlignmentFlag.AlignLeft, title)


def _thin_out(indices: Integers, pixels: Floats, distance: int) -> Integers:
    """Of the indices that fall in each stretch of `distance` pixels, keeps the first."""
    stretches = pixels[indices] // distance
    _, firsts = np.unique(stretches, return_index=True)
    return indices[firsts]
