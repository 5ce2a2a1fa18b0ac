"""Rows, columns and cards."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from PySide6.QtCore import QMargins, Qt
from PySide6.QtWidgets import QBoxLayout, QFrame, QHBoxLayout, QLayout, QScrollArea, QVBoxLayout, QWidget

W = TypeVar("W", bound=QWidget)

_NO_MARGINS = QMargins()
_CARD_MARGINS = QMargins(14, 11, 14, 11)


@dataclass(frozen=True)
class Stretch:
    """A part that takes a share of the spare room."""

    content: QWidget | QLayout | None
    share: int = 1


SPACE = Stretch(None)
Part = QWidget | QLayout | Stretch


def row(*parts: Part, spacing: int = 8) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, spacing)


def column(*parts: Part, spacing: int = 8) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing)


def holding(widget: W, layout: QLayout, margins: QMargins = _NO_MARGINS) -> W:
    """Gives `widget` its layout."""
    layout.setContentsMargins(margins)
    widget.setLayout(layout)
    return widget


def card(*parts: Part, spacing: int = 6) -> QFrame:
    frame = holding(QFrame(), column(*parts, spacing=spacing), _CARD_MARGINS)
    frame.setProperty("role", "card")
    return frame


def scrolling(layout: QLayout) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(holding(QWidget(), layout))
    return area


def _filled(layout: QBoxLayout, parts: Iterable[Part], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(_NO_MARGINS)
    layout.setSpacing(spacing)
    for part in parts:
        if isinstance(part, Stretch):
            _add(layout, part.content, part.share)
        else:
            _add(layout, part, share=0)
    return layout


def _add(layout: QBoxLayout, content: QWidget | QLayout | None, share: int) -> None:
    if content is None:
        layout.addStretch(share)
    elif isinstance(content, QLayout):
        layout.addLayout(content, share)
    else:
        layout.addWidget(content, share)
