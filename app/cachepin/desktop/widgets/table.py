"""A tree of rows that is updated in place, so that selection, scrolling and open branches stay."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from cachepin.desktop.widgets.makers import tooltip, whole_words

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_INDENT_PIXELS = 14
_CELL_PADDING_PIXELS = 14
_TEXT_MARGIN_PIXELS = 10
_WIDEST_IN_CHARACTERS = 22  # a longer name would take the room of the other columns


@dataclass(frozen=True)
class Column:
    title: str
    characters: int | None = None
    """Its least width; it grows to fit its text. With None, it takes the room that the others leave."""
    figures: bool = False
    """Figures are aligned to the right. Text may be cut off, so it gets a tooltip."""


class Row(NamedTuple):
    key: Hashable
    cells: tuple[str, ...]
    parent: Hashable | None = None
    """The key of an earlier row."""
    hint: str = ""
    """The tooltip of its figures."""


class _WholeWords(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> None:
        super().initStyleOption(option, index)
        if option.rect.isValid():  # it is not while Qt only asks for a size
            option.text = whole_words(option.text, option.fontMetrics, option.rect.width() - _TEXT_MARGIN_PIXELS)


class Table(QTreeWidget):
    picked = Signal(object)
    """Gives the key of the row that the user has selected."""

    def __init__(self, name: str, columns: Iterable[Column], *, nested: bool = False) -> None:
        super().__init__()
        self.items_by_key: dict[Hashable, QTreeWidgetItem] = {}
        self._columns = list(columns)
        self._shown: dict[Hashable, Row] = {}
        self.setAccessibleName(name)
        self.setRootIsDecorated(nested)
        self.setUniformRowHeights(True)
        self.setIndentation(_INDENT_PIXELS)
        self._set_up_header()
        self.currentItemChanged.connect(lambda: self.picked.emit(self.current_key))

    def _set_up_header(self) -> None:
        self.setColumnCount(len(self._columns))
        self.header().setStretchLastSection(False)
        digit_width = self.fontMetrics().horizontalAdvance("0")
        for index, column in enumerate(self._columns):
            if column.characters is None:
                self.header().setSectionResizeMode(index, QHeaderView.ResizeMode.Stretch)
                self.setItemDelegateForColumn(index, _WholeWords(self))
            else:
                self.setColumnWidth(index, column.characters * digit_width + _CELL_PADDING_PIXELS)
            self.set_title(index, column.title)
        self._align_figures(self.headerItem())

    def set_title(self, index: int, title: str) -> None:
        self.headerItem().setText(index, title)
        self._make_room(index, title)

    def _make_room(self, index: int, text: str) -> None:
        if self._columns[index].characters is None or self.isColumnHidden(index):
            return
        font = self.fontMetrics()
        widest = _WIDEST_IN_CHARACTERS * font.horizontalAdvance("0")
        wanted = min(font.horizontalAdvance(text), widest) + _CELL_PADDING_PIXELS
        if wanted > self.columnWidth(index):
            self.setColumnWidth(index, wanted)

    def _align_figures(self, item: QTreeWidgetItem) -> None:
        for index, column in enumerate(self._columns):
            if column.figures:
                item.setTextAlignment(index, _RIGHT)

    @property
    def current_key(self) -> Hashable | None:
        current = self.currentItem()
        for key, item in self.items_by_key.items():
            if item is current:
                return key
        return None

    def select_quietly(self, key: Hashable) -> None:
        """Selects a row without sending `picked`."""
        if key in self.items_by_key:
            with QSignalBlocker(self):
                self.setCurrentItem(self.items_by_key[key])

    def show_rows(self, rows: Sequence[Row]) -> None:
        if _shape(rows) != _shape(self._shown.values()):
            self._replace_items(rows)
        for row in rows:
            if row != self._shown.get(row.key):
                self._fill_item(row)

    def height_of(self, rows: int) -> int:
        self.ensurePolished()  # the theme pads the rows
        return self.header().sizeHint().height() + rows * self.sizeHintForRow(0) + 2 * self.frameWidth()

    def _fill_item(self, row: Row) -> None:
        self._shown[row.key] = row
        item = self.items_by_key[row.key]
        for index, text in enumerate(row.cells):
            item.setText(index, text)
            self._make_room(index, text)
            item.setToolTip(index, tooltip(row.hint if self._columns[index].figures else text))

    def _replace_items(self, rows: Sequence[Row]) -> None:
        selected = self.current_key
        scrolled_to = self.verticalScrollBar().value()
        expanded = {key for key, item in self.items_by_key.items() if item.isExpanded()}
        with QSignalBlocker(self):
            self.items_by_key = {}
            self._shown = {}
            self.clear()
            for row in rows:
                parent = self.items_by_key.get(row.parent, self)
                item = QTreeWidgetItem(parent)
                self.items_by_key[row.key] = item
                self._align_figures(item)
                if row.key in expanded or row.parent is not None:
                    item.setExpanded(True)
        self.select_quietly(selected)
        self.verticalScrollBar().setValue(scrolled_to)


def _shape(rows: Iterable[Row]) -> list[tuple[Hashable, Hashable | None]]:
    """Which rows there are and where, whatever their text."""
    return [(row.key, row.parent) for row in rows]
