"""An upstream on a bare socket, which can misbehave in ways that no framework allows."""

import json
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass

USAGE = {"input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 97, "output_tokens": 5}
STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


@dataclass
class Received:
    line: str
    headers: dict
    body: bytes
    connection: socket.socket

    def reply(self, content=b"{}", status=200, **headers):
        headers = {"content_length": len(content), **headers}
        lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
        self.connection.sendall(f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + content)

    def chunk(self, content):
        self.connection.sendall(b"%x\r\n%s\r\n" % (len(content), content))


def event(type, **fields):
    return f"event: {type}\ndata: {json.dumps({'type': type, **fields})}\n\n".encode()


def message(usage=USAGE, **fields):
    return {"id": "msg_1", "type": "message", "model": "claude-sonnet-4-6", "content": [], "usage": usage, **fields}


class RawServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, answer=lambda request: request.reply(json.dumps(message()).encode()), tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.answer, self.tls, self.received = answer, tls, []
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, connection, address):
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            with connection, connection.makefile("rb") as stream:
                while line := stream.readline().decode().strip():
                    pairs = (header.decode().split(":", 1) for header in iter(lambda: stream.readline().strip(), b""))
                    headers = {name.lower(): value.strip() for name, value in pairs}
                    request = Received(line, headers, stream.read(int(headers.get("content-length", 0))), connection)
                    self.received.append(request)
                    if self.answer(request) == "close":
                        return

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()
