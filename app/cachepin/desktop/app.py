"""Starts the tray, or raises the one that is running."""

import signal
import socket
from typing import TYPE_CHECKING

from PySide6.QtCore import QSocketNotifier
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

from cachepin.config.paths import Home
from cachepin.desktop.actions import Actions
from cachepin.desktop.controller import Controller
from cachepin.desktop.icons import app_icon
from cachepin.desktop.single import FirstLaunch
from cachepin.desktop.theme import apply_theme
from cachepin.desktop.tray import Tray

if TYPE_CHECKING:
    from cachepin.desktop.dashboard.window import Dashboard


class Desktop:
    def __init__(self, home: Home, *, demo: bool = False) -> None:
        self.controller = Controller(home, demo=demo)
        self.actions = Actions(self.controller)
        self.dashboard: Dashboard | None = None
        self._theme: object = None
        self._follow_theme()
        self.controller.changed.connect(self._follow_theme)
        QApplication.styleHints().colorSchemeChanged.connect(self._follow_theme)
        self.tray = Tray(self.controller, self.actions, self.open_dashboard)

    def _follow_theme(self) -> None:
        chosen = self.controller.options["theme"]
        if self._theme != (wanted := (chosen, QApplication.styleHints().colorScheme())):
            self._theme = wanted
            apply_theme(chosen)

    def open_dashboard(self, page: str | None = None, session: str | None = None) -> "Dashboard":
        from cachepin.desktop.dashboard.window import Dashboard  # pyqtgraph and numpy would double the tray's memory

        self.dashboard = self.dashboard or Dashboard(self.controller, self.actions)
        self.dashboard.bring_up(page, session)
        return self.dashboard


def run_desktop(home: Home, *, demo: bool) -> int:
    app = QApplication(["cachepin"])
    app.setDesktopFileName("cachepin")
    app.setWindowIcon(app_icon())
    first = FirstLaunch(home)
    if not first.claim():
        return 0
    desktop = Desktop(home, demo=demo)
    first.called.connect(desktop.open_dashboard)
    desktop.tray.show()
    window_only = demo or not QSystemTrayIcon.isSystemTrayAvailable()
    app.setQuitOnLastWindowClosed(window_only)
    if window_only or not home.ledger.exists():  # a first start shows that something has started
        desktop.open_dashboard()
    desktop.controller.start()
    code = _run_until_signalled(app)
    desktop.controller.end()
    return code


def _run_until_signalled(app: QApplication) -> int:
    """Python handles a signal only once it runs again, so the signal wakes Qt through a socket."""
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
