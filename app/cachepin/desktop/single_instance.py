"""One tray for each home. A second launch tells the first, and ends."""

from filelock import FileLock, Timeout
from PySide6.QtCore import QObject, Signal
from PySide6.QtNetwork import QLocalServer, QLocalSocket

from cachepin.config.paths import Home

_CONNECT_MILLISECONDS = 2000


class FirstLaunch(QObject):
    launched_again = Signal()

    def __init__(self, home: Home) -> None:
        super().__init__()
        self._lock = FileLock(home.lock("tray"))
        self._socket_name = f"cachepin-{home.identity}"
        self._server = QLocalServer(self)

    def claim(self) -> bool:
        """False if another launch came first. That one has then been told."""
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            self._tell_the_first()
            return False
        QLocalServer.removeServer(self._socket_name)  # a tray that was killed leaves its socket behind
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        self._server.newConnection.connect(self._answer)
        self._server.listen(self._socket_name)
        return True

    def _tell_the_first(self) -> None:
        connection = QLocalSocket()
        connection.connectToServer(self._socket_name)
        connection.waitForConnected(_CONNECT_MILLISECONDS)

    def _answer(self) -> None:
        self._server.nextPendingConnection().deleteLater()
        self.launched_again.emit()
