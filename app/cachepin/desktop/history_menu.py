"""Moving history between machines."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMenu

from cachepin.desktop.controller import Controller
from cachepin.desktop.sources_dialog import SourcesPanel
from cachepin.desktop.widgets.dialogs import show_widget, tell
from cachepin.ledger.transfer.extent import Extent
from cachepin.operations.transfer import describe_import, export_history, import_history
from cachepin.pricing.formatting import counted

_TITLE = "History of other machines"
ChosenExtent = Callable[[], Extent]
"""Gives what an export is to be kept to."""


class HistoryMenu(QMenu):
    def __init__(self, controller: Controller, chosen_extent: ChosenExtent) -> None:
        super().__init__(_TITLE)
        self._chosen_extent = chosen_extent
        self._controller = controller
        self.addAction("Import…", lambda: self._import())
        self.addAction("Export…", lambda: self._export(with_names=True))
        self.addAction("Export without names…", lambda: self._export(with_names=False))
        self.addAction("Sources…", lambda: show_widget("Sources", SourcesPanel(controller)))

    def _export(self, *, with_names: bool) -> None:
        extent = self._chosen_extent()
        of_which = "" if extent.sessions is None else " of the chosen sessions"
        chosen, _ = QFileDialog.getSaveFileName(None, "Export history", "cachepin-history.jsonl.gz")

        def work() -> str:
            calls = export_history(self._controller.home, Path(chosen), with_names=with_names, extent=extent)
            return f"Exported {counted(calls, 'call')}{of_which} to {chosen}. It holds no prompt text."

        if chosen:
            self._run(work)

    def _import(self) -> None:
        chosen, _ = QFileDialog.getOpenFileNames(None, "Import history")
        if chosen:
            self._run(lambda: describe_import(import_history(self._controller.home, *map(Path, chosen))))

    def _run(self, work: Callable[[], str]) -> None:
        self._controller.jobs.run(work, self._ended, partial(tell, "That did not work"))

    def _ended(self, news: str) -> None:
        self._controller.ledger_changed.emit()
        tell(_TITLE, news)
