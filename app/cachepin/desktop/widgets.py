"""Small makers of widgets. In these, text stays text: Qt would otherwise guess that some of it is HTML."""

import html
from collections.abc import Callable, Iterable
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

W = TypeVar("W", bound=QWidget)
Part = QWidget | QLayout | None | tuple[QWidget | QLayout, int]
"""None is empty space that stretches. A pair gives a part its share of the space."""


def label(text: str = "", *, role: str = "", wrap: bool = True) -> QLabel:
    made = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap, text=text)
    made.setProperty("role", role)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


def show_text(target: QLabel, text: str) -> None:
    target.setText(text)
    target.setVisible(bool(text))


def tooltip(text: str) -> str:
    return f'<p style="white-space:pre-wrap">{html.escape(text)}</p>' if text else ""


def menu_text(text: str, longest: int = 90) -> str:
    return (text if len(text) <= longest else f"{text[: longest - 1]}…").replace("&", "&&").replace("\t", " ")


def button(text: str, pressed: Callable[[], object], *, role: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", role)
    made.clicked.connect(lambda: pressed())
    return made


def named(widget: W, name: str) -> W:
    widget.setAccessibleName(name)
    return widget


def choice(name: str, entries: Iterable[str], chosen: Callable[[], object]) -> QComboBox:
    made = named(QComboBox(), name)
    made.addItems(list(entries))
    made.currentIndexChanged.connect(lambda: chosen())
    return made


def _filled(layout: QBoxLayout, parts: Iterable[Part], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for part in parts:
        inner, share = part if isinstance(part, tuple) else (part, 0)
        if inner is None:
            layout.addStretch(1)
        elif isinstance(inner, QLayout):
            layout.addLayout(inner, share)
        else:
            layout.addWidget(inner, share)
    return layout


def row(*parts: Part, spacing: int = 8) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, spacing)


def column(*parts: Part, spacing: int = 8) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing)


def holding(widget: W, layout: QLayout, margins: tuple[int, int, int, int] = (0, 0, 0, 0)) -> W:
    layout.setContentsMargins(*margins)
    widget.setLayout(layout)
    return widget


def card(*parts: Part, spacing: int = 6) -> QFrame:
    made = holding(QFrame(), column(*parts, spacing=spacing), (12, 9, 12, 9))
    made.setProperty("role", "card")
    return made


def scrolling(layout: QLayout) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(holding(QWidget(), layout))
    return area
