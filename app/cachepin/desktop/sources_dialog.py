"""The installations whose history is here: what each covers, and its name."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QLineEdit, QWidget

from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.dialogs import tell
from cachepin.desktop.widgets.layouts import Stretch, column, holding, row
from cachepin.desktop.widgets.makers import Prose, button, named
from cachepin.desktop.widgets.table import Column, Row, Table
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.sources import ListedSource, list_sources, remove_source, rename_source

_COLUMNS = (Column("Source", 16), Column("Covers"), Column("Days used", 8, figures=True))
_HINT = "To count two machines as one person, give them the same name."


class SourcesPanel(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.table = Table("Sources", _COLUMNS)
        self.name = named(QLineEdit(placeholderText="New name"), "New name")
        self.rename = button("Rename", self._rename)
        self.remove = button("Remove…", self._ask_to_remove)
        self.news = Prose(_HINT, role="muted")
        holding(self, column(Stretch(self.table), row(Stretch(self.name), self.rename, self.remove), self.news))
        self.table.picked.connect(self._pick)
        self._pick(None)
        self._load()

    def _load(self) -> None:
        def read() -> list[ListedSource]:
            with read_ledger(self._controller.home) as ledger:
                return list_sources(ledger)

        self._controller.jobs.run(read, self._show, self.news.setText)

    def _show(self, listed: list[ListedSource]) -> None:
        sources = [one.coverage for one in listed]
        self.table.show_rows([Row(one.source, (one.source, one.words, f"{one.days_used:,}")) for one in sources])
        self._pick(self.table.current_key)

    def _pick(self, source: object) -> None:
        for control in (self.name, self.rename, self.remove):
            control.setEnabled(source is not None)

    def _rename(self) -> None:
        self._change(partial(rename_source, self._controller.home, str(self.table.current_key), self.name.text()))

    def _ask_to_remove(self) -> None:
        source = str(self.table.current_key)
        remove = partial(self._change, partial(remove_source, self._controller.home, source))
        tell(f"Remove {source}?", "Its imported calls leave every figure. Its file stays.", {"Remove": remove})

    def _change(self, work: Callable[[], str]) -> None:
        self._controller.jobs.run(work, self._changed, self.news.setText)

    def _changed(self, news: str) -> None:
        self.news.setText(news)
        self._controller.ledger_changed.emit()
        self._load()
