"""A row of symbols with their meanings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QLabel

from cachepin.desktop.widgets.theme import Colours, colours

_NARROWEST = 100  # a narrow window wraps the legend, and is not held open by it


@dataclass(frozen=True)
class LegendEntry:
    """Its text is shown as HTML, so it must be our own."""

    symbol: str
    meaning: str
    colour: Callable[[Colours], str]


class Legend(QLabel):
    _entries: Sequence[LegendEntry] = ()  # Qt may send an event before the constructor has ended

    def __init__(self, entries: Sequence[LegendEntry] = ()) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.setMinimumWidth(_NARROWEST)
        self.show_entries(entries)

    def show_entries(self, entries: Sequence[LegendEntry]) -> None:
        self._entries = entries
        theme = colours()
        parts = []
        for entry in entries:
            symbol = f'<span style="color:{entry.colour(theme)}">{entry.symbol}</span>'
            parts.append(f"<nobr>{symbol} {entry.meaning}</nobr>")
        self.setText("&nbsp;&nbsp; ".join(parts))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.show_entries(self._entries)
