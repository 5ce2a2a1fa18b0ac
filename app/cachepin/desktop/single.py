"""One tray for each home. A second launch calls the first, and ends."""

from filelock import FileLock, Timeout
from PySide6.QtCore import QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from cachepin.config.paths import Home


class FirstLaunch(QObject):
    called = Signal()

    def __init__(self, home: Home) -> None:
        super().__init__()
        self._lock, self._name = FileLock(home.lock("tray")), f"cachepin-{home.identity}"
        self._server = QLocalServer(self)

    def claim(self) -> bool:
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            caller = QLocalSocket()
            caller.connectToServer(self._name)
            caller.waitForConnected(2000)
            return False
        QLocalServer.removeServer(self._name)  # left behind by one that was killed
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._answer)
        self._server.listen(self._name)
        return True

    def _answer(self) -> None:
        self._server.nextPendingConnection().deleteLater()
        self.called.emit()
