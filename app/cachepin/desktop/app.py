"""Starts the tray, or raises the one that is running."""

import signal
import socket
from typing import TYPE_CHECKING

from PySide6.QtCore import QSocketNotifier, Qt
from PySide6.QtWidgets import QApplication

from cachepin.config.paths import Home
from cachepin.desktop.commands import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.pages import Page
from cachepin.desktop.single_instance import FirstLaunch
from cachepin.desktop.tray.icon import Tray
from cachepin.desktop.tray.panel import Panel
from cachepin.desktop.widgets.icons import app_icon
from cachepin.desktop.widgets.theme import apply_theme

if TYPE_CHECKING:
    from cachepin.desktop.dashboard.window import Dashboard


class Desktop:
    def __init__(self, home: Home, *, demo: bool = False) -> None:
        self.controller = Controller(home, demo=demo)
        self.actions = Actions(self.controller)
        self.dashboard: Dashboard | None = None

        self._chosen_theme: str | None = None
        self._system_scheme: Qt.ColorScheme | None = None
        self._follow_theme()
        self.controller.changed.connect(self._follow_theme)
        QApplication.styleHints().colorSchemeChanged.connect(self._follow_theme)

        self.tray = Tray(self.controller, self.actions, self.open_dashboard)

    def _follow_theme(self) -> None:
        chosen_theme = self.controller.options["theme"]
        system_scheme = QApplication.styleHints().colorScheme()
        if chosen_theme == self._chosen_theme and system_scheme == self._system_scheme:
            return
        self._chosen_theme = chosen_theme
        self._system_scheme = system_scheme
        apply_theme(chosen_theme)

    def open_dashboard(self, page: Page | None = None, session: str | None = None) -> "Dashboard":
        # Imported late, because pyqtgraph and numpy would double the tray's memory.
        from cachepin.desktop.dashboard.window import Dashboard

        if self.dashboard is None:
            self.dashboard = Dashboard(self.controller, self.actions)
        self.dashboard.bring_up(page, session)
        return self.dashboard

    def make_sure_the_window_is_open(self) -> None:
        """A window that is open already is not raised, so that it does not take the keyboard."""
        if self.dashboard is None or not self.dashboard.isVisible():
            self.open_dashboard()

    def replace_tray(self) -> None:
        self.tray.hide()
        self.tray.deleteLater()
        self.tray = Tray(self.controller, self.actions, self.open_dashboard)
        self.tray.show()


def run_desktop(home: Home, *, demo: bool) -> int:
    app = QApplication(["cachepin"])
    app.setDesktopFileName("cachepin")
    app.setWindowIcon(app_icon())
    first_launch = FirstLaunch(home)
    if not first_launch.claim():
        return 0

    panel = Panel()  # before the icon is made, so that a panel that starts in between is not missed
    desktop = Desktop(home, demo=demo)
    first_launch.launched_again.connect(desktop.open_dashboard)
    panel.kind_changed.connect(desktop.replace_tray)
    panel.missing.connect(desktop.make_sure_the_window_is_open)

    def needs_the_window() -> bool:
        return demo or not panel.is_there()

    def window_closed() -> None:
        if needs_the_window():
            app.exit()

    app.setQuitOnLastWindowClosed(False)
    app.lastWindowClosed.connect(window_closed)

    desktop.tray.show()
    first_start = not home.ledger.exists()  # a new user might not notice the icon
    if needs_the_window() or first_start:
        desktop.open_dashboard(Page.SESSIONS if demo else Page.OVERVIEW)

    desktop.controller.start()
    code = _run_until_signalled(app)
    desktop.controller.end()
    return code


def _run_until_signalled(app: QApplication) -> int:
    """Python cannot handle a signal while Qt waits for events, so the signal wakes Qt through a socket."""
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        notifier = QSocketNotifier(reader.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: reader.recv(1))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: app.exit())
        code = app.exec()
        signal.set_wakeup_fd(-1)
    return code
