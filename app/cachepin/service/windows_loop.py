"""An event loop for Windows whose listeners survive a client that resets its connection as it is accepted.

asyncio's own closes the listener then (python/cpython#93821), and its selector loop cannot start the engine.
"""

import asyncio
import socket
import sys
from typing import Any

assert sys.platform == "win32"

_CLIENT_IS_GONE = (64, 1236, 10053, 10054)
"""ERROR_NETNAME_DELETED, ERROR_CONNECTION_ABORTED, WSAECONNABORTED and WSAECONNRESET."""


class _Proactor(asyncio.IocpProactor):
    def accept(self, listener: socket.socket) -> asyncio.Future[Any]:
        return asyncio.ensure_future(self._accept_a_live_client(listener))

    async def _accept_a_live_client(self, listener: socket.socket) -> Any:
        while True:
            try:
                return await super().accept(listener)
            except OSError as error:
                if error.winerror not in _CLIENT_IS_GONE:
                    raise


def new_loop() -> asyncio.AbstractEventLoop:
    return asyncio.ProactorEventLoop(_Proactor())
