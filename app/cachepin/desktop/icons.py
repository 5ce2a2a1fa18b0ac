"""The app's icon, and the tray's, which follows the palette."""

import sys
from pathlib import Path

from PySide6.QtGui import QColor, QIcon, QPainter


def resource(name: str) -> Path:
    """In the package when installed from a wheel, and beside `app/` in a checkout."""
    package = Path(__file__).parent.parent
    return (package if (package / "resources").is_dir() else package.parent.parent) / "resources" / name


def app_icon() -> QIcon:
    return QIcon(str(resource("cachepin.svg")))


def tray_icon(colour: QColor) -> QIcon:
    pixmap = QIcon(str(resource("tray.svg"))).pixmap(64, 64)
    with QPainter(pixmap) as painter:
        painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_SourceIn)
        painter.fillRect(pixmap.rect(), colour)
    icon = QIcon(pixmap)
    icon.setIsMask(sys.platform == "darwin")
    return icon
