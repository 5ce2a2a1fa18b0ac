"""The window: sessions and subagents, and the chart of the selected one."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QTreeWidget, QTreeWidgetItem

from cachepin.analysis import words
from cachepin.analysis.report import Report
from cachepin.desktop.chart import Chart
from cachepin.desktop.controller import Controller
from cachepin.ledger.reader import CallPoint, read_ledger

Key = tuple[str, str | None]


class Dashboard(QSplitter):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._selected: Key | None = None
        self.setWindowTitle("cachepin demo (simulated)" if controller.demo else "cachepin")
        self.tree, self.chart = QTreeWidget(), Chart()
        self.tree.setHeaderLabels(["Session", "Requests", "Hit ratio"])
        self.tree.setColumnWidth(0, 240)
        self.addWidget(self.tree)
        self.addWidget(self.chart)
        self.resize(1200, 660)
        self.tree.currentItemChanged.connect(self._select)
        controller.changed.connect(self.refresh)
        self.refresh()

    def _select(self, item: QTreeWidgetItem) -> None:
        session, agent = item.data(0, Qt.ItemDataRole.UserRole)
        self._selected = (session, agent)
        self.refresh()

    def refresh(self) -> None:
        self._controller.jobs.run(self._load, self._show, self.setWindowTitle)

    def _load(self) -> tuple[Report, list[CallPoint]]:
        with read_ledger(self._controller.home) as ledger:
            report = ledger.report()
            key = self._selected or next(((session.id, None) for session in report.sessions), None)
            return report, ledger.calls(key[0]) if key else []

    def _show(self, loaded: tuple[Report, list[CallPoint]]) -> None:
        report, calls = loaded
        self.chart.show_calls(calls)
        self.tree.blockSignals(True)
        self.tree.clear()
        for session in report.sessions:
            rows = [(-1, None, session.id[:8], session.totals)]
            parents = [self.tree.invisibleRootItem()]
            for depth, agent, name, totals in rows + [(d, a.id, a.label, a.totals) for d, a in session.nested()]:
                item = QTreeWidgetItem(
                    parents[depth + 1], [name, str(totals.requests), words.percent(totals.hit_ratio)]
                )
                item.setData(0, Qt.ItemDataRole.UserRole, (session.id, agent))
                parents[depth + 2 :] = [item]
                if (session.id, agent) == self._selected:
                    self.tree.setCurrentItem(item)
        self.tree.expandAll()
        self.tree.blockSignals(False)
