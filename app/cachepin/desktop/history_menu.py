"""Moving history between machines."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMenu

from cachepin.desktop.controller import Controller
from cachepin.desktop.widgets.dialogs import tell
from cachepin.pricing.formatting import counted

_TITLE = "History of other machines"
ChosenSessions = Callable[[], frozenset[str] | None]
"""Gives those that an export is to be kept to, if any."""


class HistoryMenu(QMenu):
    def __init__(self, controller: Controller, chosen_sessions: ChosenSessions = lambda: None) -> None:
        super().__init__(_TITLE)
        self._chosen_sessions = chosen_sessions
        self._controller = controller
        self.addAction("Import…", lambda: self._import())
        self.addAction("Export…", lambda: self._export(with_names=True))
        self.addAction("Export without names…", lambda: self._export(with_names=False))

    def _export(self, *, with_names: bool) -> None:
        from cachepin.operations.transfer import export_history  # the tray would otherwise hold it all day

        sessions = self._chosen_sessions()
        of_which = "" if sessions is None else " of the chosen sessions"

        def work(path: Path) -> str:
            calls = export_history(self._controller.home, path, with_names=with_names, sessions=sessions)
            return f"Exported {counted(calls, 'call')}{of_which} to {path}. It holds no prompt text."

        chosen, _ = QFileDialog.getSaveFileName(None, "Export history", "cachepin-history.jsonl.gz")
        self._run(work, chosen)

    def _import(self) -> None:
        from cachepin.operations.transfer import describe_import, import_history

        chosen, _ = QFileDialog.getOpenFileName(None, "Import history")
        self._run(lambda path: describe_import(import_history(self._controller.home, path)), chosen)

    def _run(self, work: Callable[[Path], str], chosen: str) -> None:
        if chosen:
            self._controller.jobs.run(partial(work, Path(chosen)), self._ended, partial(tell, "That did not work"))

    def _ended(self, news: str) -> None:
        self._controller.ledger_changed.emit()
        tell(_TITLE, news)
