"""The app's icon, and the tray's, whose badge shows health by shape as well as by colour."""

import sys
from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPen, QPixmap

from cachepin.analysis.health import Health

_BADGES: dict[Health, tuple[str, list[list[tuple[int, int]]]]] = {
    Health.GOOD: ("#009e73", [[(-8, 0), (-2, 6), (8, -6)]]),
    Health.POOR: ("#d55e00", [[(0, -9), (0, 1)], [(0, 8), (0, 9)]]),
    Health.FAULT: ("#c4262e", [[(-6, -6), (6, 6)], [(6, -6), (-6, 6)]]),
}


def resource(name: str) -> Path:
    """In the package when installed from a wheel, and beside `app/` in a checkout."""
    package = Path(__file__).parent.parent
    return (package if (package / "resources").is_dir() else package.parent.parent) / "resources" / name


def app_icon() -> QIcon:
    return QIcon(str(resource("cachepin.svg")))


def health_icon(health: Health, *, mask: bool = sys.platform == "darwin") -> QIcon:
    """A panel's colour cannot be known, so the pin has its own background. macOS tints a mask itself."""
    pixmap = QPixmap(128, 128)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        QIcon(str(resource("tray.svg" if mask else "cachepin.svg"))).paint(painter, pixmap.rect())
        if health in _BADGES:
            colour, strokes = _BADGES[health]
            painter.scale(2, 2)
            painter.translate(46, 46)
            painter.setBrush(QColor(colour))
            painter.setPen(QPen(QColor("white"), 2))
            painter.drawEllipse(QRectF(-17, -17, 34, 34))
            if mask:
                painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Clear)
            painter.setPen(QPen(QColor("white"), 5, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin))
            for stroke in strokes:
                painter.drawPolyline([QPointF(*point) for point in stroke])
    icon = QIcon(pixmap)
    icon.setIsMask(mask)
    return icon
