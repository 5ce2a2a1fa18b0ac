"""Starts the tray."""

import signal

from PySide6.QtWidgets import QApplication, QSystemTrayIcon, QWidget

from cachepin.config.paths import Home
from cachepin.desktop.controller import Controller
from cachepin.desktop.icons import app_icon
from cachepin.desktop.tray import Tray


def run_desktop(home: Home, *, demo: bool) -> int:
    app = QApplication(["cachepin"])
    app.setWindowIcon(app_icon())
    controller = Controller(home, demo=demo)
    windows: list[QWidget] = []

    def open_dashboard() -> None:
        from cachepin.desktop.dashboard import Dashboard

        if not windows:
            windows.append(Dashboard(controller))
        windows[0].show()
        windows[0].raise_()

    tray = Tray(controller, open_dashboard)
    tray.show()
    window_only = demo or not QSystemTrayIcon.isSystemTrayAvailable()
    app.setQuitOnLastWindowClosed(window_only)
    if window_only:
        open_dashboard()
    signal.signal(signal.SIGINT, lambda *_: app.quit())
    controller.supervisor.start()
    code = app.exec()
    controller.supervisor.end()
    return code
