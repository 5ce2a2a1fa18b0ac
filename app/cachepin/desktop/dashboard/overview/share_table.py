"""A table of shares, each with a bar, that opens what lies behind a row on one click."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from cachepin.desktop.dashboard.overview.breakdown import Share
from cachepin.desktop.widgets.table import Column, Row, Table
from cachepin.desktop.widgets.theme import colours
from cachepin.pricing import formatting

_COLUMNS = (
    Column(""),
    Column("", 8),
    Column("Cost", 7, figures=True),
    Column("Share", 5, figures=True),
    Column("Hit ratio", 7, figures=True),
    Column("Lost", 7, figures=True),
    Column("Billed", 7, figures=True),
    Column("The same tokens", 12, figures=True),
)
_BAR_COLUMN = 1
_USED_COLUMN = 2
_BAR_HEIGHT = 8
_MOST_ROWS_IN_VIEW = 8


class _BarPainter(QStyledItemDelegate):
    shares: Sequence[Share] = ()
    longest = 0.0

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().paint(painter, option, index)
        if index.row() >= len(self.shares) or not self.longest:
            return
        share = self.shares[index.row()]
        cell = QRectF(option.rect)
        scale = cell.width() / self.longest
        bar = QRectF(cell.left(), cell.center().y() - _BAR_HEIGHT / 2, share.amount * scale, _BAR_HEIGHT)
        painter.fillRect(bar, QColor(colours().bar))
        bar.setLeft(bar.right() - min(share.lost_amount, share.amount) * scale)
        painter.fillRect(bar, QColor(colours().loss))


class ShareTable(Table):
    opened = Signal(object)

    def __init__(self) -> None:
        super().__init__("Where it went", _COLUMNS)
        self._painter = _BarPainter(self)
        self.setItemDelegateForColumn(_BAR_COLUMN, self._painter)
        self.setProperty("role", "bars")
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.itemClicked.connect(lambda: self.opened.emit(self.current_key))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentItem():
            self.opened.emit(self.current_key)
        else:
            super().keyPressEvent(event)

    def show_shares(self, shares: Sequence[Share], used_title: str) -> None:
        self._painter.shares = shares
        self._painter.longest = max((share.amount for share in shares), default=0)
        whole = sum(share.amount for share in shares)
        rows = []
        for share in shares:
            of_the_whole = formatting.share(share.amount / whole) if share.amount > 0 and whole else ""
            figures = (share.used, of_the_whole, share.hit_ratio, share.lost, share.billed, share.cheaper)
            rows.append(Row(share.opens, (share.name, "", *figures)))
        for column in range(_USED_COLUMN, len(_COLUMNS)):
            self.setColumnHidden(column, not any(row.cells[column] for row in rows))
        self.set_title(_USED_COLUMN, used_title)
        self.show_rows(rows)
        self.setFixedHeight(self.height_of(min(len(rows), _MOST_ROWS_IN_VIEW)))
        self.viewport().update()
