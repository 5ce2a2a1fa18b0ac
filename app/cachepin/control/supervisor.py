"""Keeps the service running, and passes on each change of its status."""

import threading
from collections.abc import Callable
from contextlib import suppress

from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient, ServiceDownError, last_address
from cachepin.control.launch import ensure_service
from cachepin.control.status import Status
from cachepin.errors import CachepinError

SHORTEST_GAP_SECONDS = 0.1
LONGEST_RETRY_SECONDS = 30


class Supervisor:
    """`tell` is called on the supervisor's thread: with the status, or with why there is none."""

    def __init__(self, home: Home, tell: Callable[[Status | str], object]) -> None:
        self._home = home
        self._tell = tell
        self._ended = threading.Event()
        self._arguments: list[str] = []
        self._starting = threading.Lock()

    def start(self) -> None:
        with suppress(OSError):  # the folder may be read-only
            self._home.stopped_marker.unlink()
        threading.Thread(target=self._run, name="supervisor", daemon=True).start()

    def end(self) -> None:
        """The service stays as it is."""
        with self._starting:
            self._ended.set()

    def _run(self) -> None:
        retry = 1.0
        while not self._ended.is_set():
            try:
                client = self._connect()
                if client:
                    retry = 1.0
                    self._follow(client)
                else:
                    self._ended.wait(1)
            except ServiceDownError:
                self._ended.wait(SHORTEST_GAP_SECONDS)
            except (CachepinError, OSError) as error:
                self._tell(str(error))
                self._ended.wait(retry)
                retry = min(retry * 2, LONGEST_RETRY_SECONDS)

    def _connect(self) -> ServiceClient | None:
        with self._starting:
            if self._ended.is_set():
                return None
            if self._home.stopped_marker.exists():
                self._tell("The service was stopped.")
                return None
            client = ensure_service(self._home, self._arguments)
        address = last_address(self._home) or client.address
        self._arguments = [*address.arguments, "--port", str(address.port)]
        return client

    def _follow(self, client: ServiceClient) -> None:
        # A long poll costs nothing while idle, and breaks the moment that the service dies.
        status = client.status()
        while not self._ended.is_set():
            self._tell(status)
            self._ended.wait(SHORTEST_GAP_SECONDS)
            status = client.status(after=status.revision)
