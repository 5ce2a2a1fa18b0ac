"""A row of marks with their meanings."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QLabel

from cachepin.desktop.theme import colours


class Legend(QLabel):
    def __init__(self, *entries: tuple[str, str, str]) -> None:
        """Each entry is a mark, the name of its colour in the theme, and its meaning: all our own words."""
        super().__init__(textFormat=Qt.TextFormat.RichText)
        self.setMinimumWidth(100)
        self.show_entries(*entries)

    def show_entries(self, *entries: tuple[str, str, str]) -> None:
        self._entries = entries
        marks = (f'<span style="color:{getattr(colours(), name)}">{mark}</span> {text}' for mark, name, text in entries)
        self.setText("&nbsp;&nbsp; ".join(marks))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.show_entries(*self.__dict__.get("_entries", ()))
