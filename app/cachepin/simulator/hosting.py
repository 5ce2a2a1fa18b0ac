"""Serves an app on a free loopback port, from a thread."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp

_BACKLOG = 2048  # the load benchmark opens hundreds of connections at once


@contextmanager
def hosted(app: ASGIApp, **options: Any) -> Iterator[str]:
    """Gives the base URL. `options` go to uvicorn."""
    configuration = uvicorn.Config(
        app,
        timeout_graceful_shutdown=1,
        timeout_keep_alive=60,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        **options,
    )
    server = uvicorn.Server(configuration)
    with socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG) as listener:
        host, port = listener.getsockname()
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://{host}:{port}"
        finally:
            server.should_exit = True
            thread.join()
