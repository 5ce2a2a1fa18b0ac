"""A short list of figures, each with a bar, that opens what lies behind a row on one click."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from cachepin.desktop.dashboard.part_colours import colour_of
from cachepin.desktop.widgets.table import Column, Row, Table
from cachepin.desktop.widgets.theme import colours
from cachepin.pricing import formatting
from cachepin.usage.cost_parts import CostPart

_COLUMNS = (Column("Name"), Column("Bar", 5), Column("Amount", 7, figures=True), Column("Share", 5, figures=True))
_BAR_COLUMN = 1
_BAR_HEIGHT = 10
_LOWEST = 76


class Bar(NamedTuple):
    key: Hashable
    name: str
    figure: str
    parts: Mapping[CostPart, float]
    hint: str = ""


class _BarPainter(QStyledItemDelegate):
    bars: Sequence[Bar] = ()
    longest = 0.0

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().paint(painter, option, index)
        if index.row() >= len(self.bars) or not self.longest:
            return
        cell = QRectF(option.rect)
        left = cell.left()
        for part, amount in self.bars[index.row()].parts.items():
            width = max(0, cell.width() * amount / self.longest)
            segment = QRectF(left, cell.center().y() - _BAR_HEIGHT / 2, width, _BAR_HEIGHT)
            painter.fillRect(segment, QColor(colour_of(part, colours())))
            left += width


class BarList(Table):
    opened = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__(name, _COLUMNS)
        self._painter = _BarPainter(self)
        self.setItemDelegateForColumn(_BAR_COLUMN, self._painter)
        self.setHeaderHidden(True)
        self.setProperty("role", "bars")
        self.setMinimumHeight(_LOWEST)
        self.setSizePolicy(self.sizePolicy().horizontalPolicy(), self.sizePolicy().Policy.Ignored)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.itemClicked.connect(lambda: self.opened.emit(self.current_key))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentItem():
            self.opened.emit(self.current_key)
        else:
            super().keyPressEvent(event)

    def show_bars(self, bars: Sequence[Bar], whole: float) -> None:
        amounts = [sum(bar.parts.values()) for bar in bars]
        self._painter.bars = bars
        self._painter.longest = max(amounts, default=0)
        rows = []
        for bar, amount in zip(bars, amounts, strict=True):
            share = formatting.share(amount / whole) if whole and amount else ""
            rows.append(Row(bar.key, (bar.name, "", bar.figure, share), hint=bar.hint))
        self.show_rows(rows)
        self.viewport().update()
