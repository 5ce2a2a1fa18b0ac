"""The tray icon. Its menu is rebuilt from the current state each time that it opens."""

from collections.abc import Callable

from PySide6.QtWidgets import QApplication, QMenu, QSystemTrayIcon

from cachepin.analysis import words
from cachepin.desktop.controller import Controller
from cachepin.desktop.icons import tray_icon
from cachepin.desktop.widgets import menu_text
from cachepin.fixes import FIXES, betas


class Tray(QSystemTrayIcon):
    def __init__(self, controller: Controller, open_dashboard: Callable[[], object]) -> None:
        super().__init__(tray_icon(QApplication.palette().windowText().color()))
        self._controller, self._open_dashboard = controller, open_dashboard
        self.menu = QMenu()
        self.menu.aboutToShow.connect(self.rebuild)
        self.setContextMenu(self.menu)
        self.activated.connect(lambda reason: reason == self.ActivationReason.Trigger and open_dashboard())
        controller.changed.connect(lambda: self.setToolTip(self._headline()))
        self.rebuild()

    def _headline(self) -> str:
        totals = self._controller.last_hour
        if self._controller.status is None:
            return "The service is not running"
        return f"Hit ratio, last hour: {words.percent(totals.hit_ratio)}" if totals.requests else "No calls this hour"

    def rebuild(self) -> None:
        controller, menu = self._controller, self.menu
        menu.clear()
        menu.addAction(menu_text(self._headline())).setEnabled(False)
        menu.addSeparator()
        menu.addAction("Fix Claude Code cache", controller.fix).setEnabled(not controller.demo)
        menu.addAction("Undo", controller.undo).setEnabled(controller.home.undo_record.exists())
        menu.addAction("Open dashboard", self._open_dashboard)
        menu.addSeparator()
        for fix in FIXES:
            self._toggle(fix.title, fix.name, True, False)
        self._toggle(betas.TITLE, "betas", "hold", "pass")
        menu.addSeparator()
        menu.addAction("Quit", QApplication.quit)

    def _toggle(self, title: str, name: str, on: object, off: object) -> None:
        action = self.menu.addAction(title)
        action.setCheckable(True)
        action.setChecked(self._controller.options.get(name) == on)
        action.triggered.connect(lambda checked: self._controller.set_option(name, on if checked else off))
