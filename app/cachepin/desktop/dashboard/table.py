"""A tree of rows that is updated in place, so that selection, scrolling and open branches stay."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from cachepin.desktop.widgets import tooltip

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Row(NamedTuple):
    key: Hashable
    cells: tuple[str, ...]
    parent: Hashable | None = None


class Table(QTreeWidget):
    picked = Signal(object)

    def __init__(self, name: str, columns: dict[str, int], *, nested: bool = False) -> None:
        """A column's width is in characters: 0 stretches, and below 0 is a column of figures."""
        super().__init__()
        self.items_by_key: dict[Hashable, QTreeWidgetItem] = {}
        self._rows: dict[Hashable, Row] = {}
        self._figures = [index for index, width in enumerate(columns.values()) if width < 0]
        self.setAccessibleName(name)
        self.setHeaderLabels(list(columns))
        self.setRootIsDecorated(nested)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.header().setStretchLastSection(False)
        for index, width in enumerate(columns.values()):
            self.setColumnWidth(index, abs(width) * self.fontMetrics().horizontalAdvance("0") + 12)
            if width == 0:
                self.header().setSectionResizeMode(index, QHeaderView.ResizeMode.Stretch)
        for index in self._figures:
            self.headerItem().setTextAlignment(index, _RIGHT)
        self.currentItemChanged.connect(lambda: self.picked.emit(self.current_key))

    @property
    def current_key(self) -> Hashable | None:
        current = self.currentItem()
        return next((key for key, item in self.items_by_key.items() if item is current), None)

    def mark(self, key: Hashable) -> None:
        """Selects a row without telling anyone."""
        if key in self.items_by_key:
            with QSignalBlocker(self):
                self.setCurrentItem(self.items_by_key[key])

    def show_rows(self, rows: Sequence[Row]) -> None:
        if [(row.key, row.parent) for row in rows] != [(row.key, row.parent) for row in self._rows.values()]:
            self._rebuild(rows)
        for row in rows:
            if row != self._rows.get(row.key):
                self._rows[row.key], item = row, self.items_by_key[row.key]
                for index, text in enumerate(row.cells):
                    item.setText(index, text)
                    if index not in self._figures:
                        item.setToolTip(index, tooltip(text))

    def _rebuild(self, rows: Sequence[Row]) -> None:
        current, position = self.current_key, self.verticalScrollBar().value()
        opened = {key for key, item in self.items_by_key.items() if item.isExpanded()}
        with QSignalBlocker(self):
            self.items_by_key, self._rows = {}, {}
            self.clear()
            for row in rows:
                item = self.items_by_key[row.key] = QTreeWidgetItem(self.items_by_key.get(row.parent, self))
                for index in self._figures:
                    item.setTextAlignment(index, _RIGHT)
                if row.key in opened or row.parent is not None:
                    item.setExpanded(True)
        self.mark(current)
        self.verticalScrollBar().setValue(position)
