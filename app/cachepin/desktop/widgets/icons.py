"""The app's icon, and the tray's, whose badge shows health by shape as well as by colour."""

import sys
from dataclasses import dataclass

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap

from cachepin.config.paths import resource
from cachepin.usage.health import Health

_ICON_PIXELS = 128
# A badge is drawn on a grid of 64 by 64, in its bottom right corner.
_GRID = 64
_BADGE_CENTRE = QPointF(46, 46)
_BADGE_RADIUS = 17

Stroke = list[tuple[int, int]]
"""The corners of a line, measured from the badge's centre."""

_TICK: list[Stroke] = [[(-8, 0), (-2, 6), (8, -6)]]
_EXCLAMATION_MARK: list[Stroke] = [[(0, -9), (0, 1)], [(0, 8), (0, 9)]]
_CROSS: list[Stroke] = [[(-6, -6), (6, 6)], [(6, -6), (-6, 6)]]


@dataclass(frozen=True)
class _Badge:
    colour: str
    strokes: list[Stroke]


_BADGES = {
    Health.GOOD: _Badge("#009e73", _TICK),
    Health.POOR: _Badge("#d55e00", _EXCLAMATION_MARK),
    Health.FAULT: _Badge("#c4262e", _CROSS),
}


def app_icon() -> QIcon:
    return QIcon(str(resource("cachepin.svg")))


def health_icon(health: Health, *, mask: bool = sys.platform == "darwin") -> QIcon:
    """We cannot know a panel's colour, so the pin has its own background. macOS gets a mask, and tints it."""
    pin = QIcon(str(resource("tray.svg"))) if mask else app_icon()
    pixmap = QPixmap(_ICON_PIXELS, _ICON_PIXELS)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        pin.paint(painter, pixmap.rect())
        if health in _BADGES:
            _paint_badge(painter, _BADGES[health], mask)
    icon = QIcon(pixmap)
    icon.setIsMask(mask)
    return icon


def _paint_badge(painter: QPainter, badge: _Badge, mask: bool) -> None:
    painter.scale(_ICON_PIXELS / _GRID, _ICON_PIXELS / _GRID)
    painter.translate(_BADGE_CENTRE)
    painter.setBrush(QColor(badge.colour))
    painter.setPen(QPen(QColor("white"), 2))
    painter.drawEllipse(QPointF(0, 0), _BADGE_RADIUS, _BADGE_RADIUS)

    if mask:  # a mask has one colour, so the symbol is cut out of it
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
    pen = QPen(QColor("white"), 5)
    pen.setCapStyle(Qt.PenCapStyle.RoundCap)
    pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
    painter.setPen(pen)
    for stroke in badge.strokes:
        painter.drawPolyline([QPointF(x, y) for x, y in stroke])
