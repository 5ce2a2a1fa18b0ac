"""Another program on our port."""

import socket

from tests.support.raw_server import RawServer


def impostor(port, health):
    """It answers every request with the bytes that `health(request)` gives."""

    def answer(request):
        request.reply(health(request))
        return request.headers.get("connection")

    class OnOurPort(RawServer):
        def server_bind(self):
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.server_address = ("127.0.0.1", port)
            super().server_bind()

    return OnOurPort(answer)
