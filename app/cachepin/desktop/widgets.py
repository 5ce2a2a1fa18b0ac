"""Widgets in which text stays text: Qt would otherwise guess that some of it is HTML."""

import html
from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QMessageBox, QPushButton

_open_boxes: set[QMessageBox] = set()


def label(text: str = "", *, role: str = "", wrap: bool = True) -> QLabel:
    made = QLabel(text)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setWordWrap(wrap)
    made.setProperty("role", role)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


def tooltip(text: str) -> str:
    return f'<p style="white-space:pre-wrap">{html.escape(text)}</p>' if text else ""


def menu_text(text: str) -> str:
    return text.replace("&", "&&")


def button(text: str, pressed: Callable[[], object], *, role: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", role)
    made.clicked.connect(lambda: pressed())
    return made


def tell(headline: str, text: str = "", choices: Sequence[tuple[str, Callable[[], object]]] = ()) -> QMessageBox:
    """A message that does not block. With choices it is a question, and can be cancelled."""
    box = QMessageBox()
    box.setWindowTitle("cachepin")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"{headline}\n\n{text}" if text else headline)
    for words, action in choices:
        box.addButton(button(words, action), QMessageBox.ButtonRole.AcceptRole)
    box.addButton(QMessageBox.StandardButton.Cancel if choices else QMessageBox.StandardButton.Close)
    box.setModal(False)
    _open_boxes.add(box)
    box.finished.connect(lambda: _open_boxes.discard(box), Qt.ConnectionType.QueuedConnection)
    box.show()
    return box
