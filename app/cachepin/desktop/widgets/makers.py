"""Small makers of widgets. They show text as it is, where Qt would guess that some of it is HTML."""

import html
import re
from collections.abc import Callable, Mapping
from typing import Generic, Literal, TypeVar

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QComboBox, QLabel, QProgressBar, QPushButton, QSizePolicy, QWidget

from cachepin.desktop.widgets.labelled import Labelled

W = TypeVar("W", bound=QWidget)
L = TypeVar("L", bound=Labelled)

LabelRole = Literal["", "title", "alert", "heading", "strong", "muted", "warning"]
"""The theme's style sheet gives each role its look."""


def label(text: str = "", *, role: LabelRole = "", wrap: bool = True) -> QLabel:
    made = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap, text=text)
    made.setProperty("role", role)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


class Prose(QLabel):
    """For our own sentences, which are written for the terminal too."""

    def __init__(self, text: str = "", *, role: LabelRole = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setProperty("role", role)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(without_backticks(text))


def without_backticks(text: str) -> str:
    return re.sub(r"`([^`]*)`", r"“\1”", text)


def whole_words(text: str, font: QFontMetrics, width: int) -> str:
    """As much of a text as fits, cut after a word where it has several."""
    shown = font.elidedText(text, Qt.TextElideMode.ElideRight, width)
    words, space, _ = shown.rpartition(" ")
    return f"{words.rstrip(' ·,')}…" if space and shown != text else shown


def set_role(widget: QWidget, role: str) -> None:
    """For a widget that may be on show already, whose look Qt does not work out again by itself."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


class _ElidedLabel(QLabel):
    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(tooltip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = whole_words(self.text(), self.fontMetrics(), self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)


def elided_label(*, role: LabelRole = "") -> QLabel:
    """One line, which is cut off and never widens the window."""
    made = _ElidedLabel(textFormat=Qt.TextFormat.PlainText)
    made.setProperty("role", role)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return made


def show_text(target: QLabel, text: str) -> None:
    """A label with no text is hidden, so that it takes no room."""
    target.setText(text)
    target.setVisible(bool(text))


def tooltip(text: str) -> str:
    if not text:
        return ""
    return f'<p style="white-space:pre-wrap">{html.escape(text)}</p>'


def button(text: str, pressed: Callable[[], object], *, role: Literal["", "primary"] = "") -> QPushButton:
    made = QPushButton(text)
    made.setProperty("role", role)
    made.clicked.connect(lambda: pressed())  # the lambda drops the argument that Qt would pass
    return made


def named(widget: W, name: str) -> W:
    """Gives a widget the name that screen readers say."""
    widget.setAccessibleName(name)
    return widget


class Choice(QComboBox, Generic[L]):
    """A drop-down list of an enum's members."""

    def __init__(self, name: str, initial: L) -> None:
        super().__init__()
        self._members = list(type(initial))
        self.setAccessibleName(name)
        self.addItems([member.label for member in self._members])
        self.choose(initial)

    @property
    def chosen(self) -> L:
        return self._members[self.currentIndex()]

    def choose(self, member: L) -> None:
        self.setCurrentIndex(self._members.index(member))


class OneOrAll(QComboBox):
    """A drop-down list of names. It is hidden while there is nothing to choose from."""

    def __init__(self, name: str, all_of_them: str) -> None:
        super().__init__(minimumContentsLength=len(all_of_them))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setAccessibleName(name)
        self.addItem(all_of_them)
        self.hide()

    @property
    def chosen(self) -> str | None:
        key: str | None = self.currentData()
        return key

    def offer(self, names: Mapping[str | None, str]) -> None:
        """By key. If the chosen one has gone, all are chosen."""
        wanted = sorted(names.items(), key=lambda item: item[1].casefold())
        if wanted == [(self.itemData(index), self.itemText(index)) for index in range(1, self.count())]:
            return
        chosen = self.chosen
        with QSignalBlocker(self):
            while self.count() > 1:
                self.removeItem(1)
            for key, name in wanted:
                self.addItem(name, key)
            self.setCurrentIndex(max(self.findData(chosen), 0))
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0))
        self.setVisible(len(wanted) > 1)
        if self.chosen != chosen:
            self.currentIndexChanged.emit(self.currentIndex())


def show_progress(bar: QProgressBar, done: int, total: int) -> None:
    """As a percentage, because a count of bytes can overflow the bar's 32 bits."""
    bar.setValue(100 * done // max(total, 1))
    bar.show()
