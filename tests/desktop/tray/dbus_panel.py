"""A stand-in for a panel that takes its icons over D-Bus, as those of KDE and of Wayland desktops do.

Run as a program, it prints "ready", and then the address of each icon that it is given.
"""

from PySide6.QtCore import ClassInfo, QCoreApplication, QObject, Slot
from PySide6.QtDBus import QDBusConnection

NAME = "org.kde.StatusNotifierWatcher"


@ClassInfo({"D-Bus Interface": NAME})
class Watcher(QObject):
    @Slot(str)
    def RegisterStatusNotifierItem(self, address):
        print(address, flush=True)


def main():
    app = QCoreApplication([])
    watcher = Watcher()
    bus = QDBusConnection.sessionBus()
    assert bus.registerObject("/StatusNotifierWatcher", watcher, QDBusConnection.RegisterOption.ExportAllSlots)
    assert bus.registerService(NAME)
    print("ready", flush=True)
    app.exec()


if __name__ == "__main__":
    main()
