"""Watches the desktop's panel, which may start after us, restart, or go away.

Linux has two kinds of tray. An X11 panel embeds the icon as a small window, and a D-Bus panel is told about it
over the session bus. On Windows and macOS the tray is always there, and Qt deals with its restarts.
"""

import sys

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QApplication, QSystemTrayIcon

_DBUS_PANEL = "org.kde.StatusNotifierWatcher"
_POLL_MILLISECONDS = 2000  # Qt has no public signal for an X11 panel, so we ask; that takes under a millisecond
_RESTART_MILLISECONDS = 5000  # a panel that restarts is back sooner than this


class Panel(QObject):
    kind_changed = Signal()
    """A D-Bus panel has come or gone. Qt chooses an icon's kind when the icon is made, so it needs making again."""
    missing = Signal()
    """There has been no panel for longer than a restart takes."""

    def __init__(self) -> None:
        super().__init__()
        self._poll = QTimer(self, interval=_POLL_MILLISECONDS)
        self._poll.timeout.connect(self._look)
        self._wait_for_restart = QTimer(self, interval=_RESTART_MILLISECONDS, singleShot=True)
        self._wait_for_restart.timeout.connect(self._stop_waiting)
        if sys.platform == "linux":
            self._watch_dbus()

    def is_there(self) -> bool:
        return QSystemTrayIcon.isSystemTrayAvailable()

    def _watch_dbus(self) -> None:
        from PySide6.QtDBus import QDBusConnection, QDBusServiceWatcher  # other systems have no use for it

        bus = QDBusConnection.sessionBus()
        mode = QDBusServiceWatcher.WatchModeFlag.WatchForOwnerChange
        watcher = QDBusServiceWatcher(_DBUS_PANEL, bus, mode, self)
        watcher.serviceOwnerChanged.connect(self._dbus_panel_changed)
        has_dbus_panel = bus.isConnected() and bus.interface().isServiceRegistered(_DBUS_PANEL).value()
        self._poll_if_needed(has_dbus_panel)

    def _dbus_panel_changed(self, name: str, old_owner: str, new_owner: str) -> None:
        self._poll_if_needed(has_dbus_panel=bool(new_owner))
        self.kind_changed.emit()
        self._look()

    def _poll_if_needed(self, has_dbus_panel: bool) -> None:
        """The bus tells us when a D-Bus panel goes, so there is nothing to ask while one is there."""
        if QApplication.platformName() == "xcb" and not has_dbus_panel:
            self._poll.start()
        else:
            self._poll.stop()

    def _look(self) -> None:
        if self.is_there():
            self._wait_for_restart.stop()
        elif not self._wait_for_restart.isActive():
            self._wait_for_restart.start()

    def _stop_waiting(self) -> None:
        if not self.is_there():
            self.missing.emit()
