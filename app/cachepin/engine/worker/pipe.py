"""The worker's way of answering the service."""

import os
import threading
from contextlib import suppress

import msgspec

from cachepin.engine.protocol import WorkerAnswer

_STDOUT = 1


class Pipe:
    """Takes the process's standard output for itself, so that nothing a library prints can get among the answers."""

    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(_STDOUT), "wb")
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)
        self._lock = threading.Lock()

    def send(self, answer: WorkerAnswer) -> None:
        """Any thread may call it. If the service is gone, the worker carries on, since it still has to save."""
        with self._lock, suppress(OSError):
            self._output.write(msgspec.json.encode(answer) + b"\n")
            self._output.flush()
