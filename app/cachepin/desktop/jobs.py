"""Runs work off the GUI thread, and hands the result back on it."""

import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from cachepin.errors import CachepinError

T = TypeVar("T")
_SHORTEST_REST = 0.15


class Jobs(QObject):
    _finished = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(self, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[str], object]) -> None:
        def attempt() -> None:
            try:
                result = work()
            except (CachepinError, OSError) as error:
                self.on_gui_thread(failed, str(error))
            except Exception as error:
                sys.excepthook(*sys.exc_info())
                self.on_gui_thread(failed, f"This failed with {type(error).__name__}, which is a fault in cachepin.")
            else:
                self.on_gui_thread(done, result)

        threading.Thread(target=attempt, daemon=True).start()

    def on_gui_thread(self, call: Callable[[T], object], value: T) -> None:
        with suppress(RuntimeError):  # the app has quit meanwhile
            self._finished.emit(lambda: call(value))

    def _deliver(self, call: Callable[[], object]) -> None:
        call()


class Refresher(Generic[T]):
    """Loads one thing at a time, however often it is called, and rests for longer after a slow load."""

    def __init__(
        self, jobs: Jobs, load: Callable[[], T], show: Callable[[T], object], failed: Callable[[str], object]
    ) -> None:
        self._jobs, self._load, self._show, self._failed = jobs, load, show, failed
        self._loading = self._wanted = self._urgent = False
        self._started = 0.0
        self._rest = QTimer(jobs, singleShot=True)
        self._rest.timeout.connect(self._start)

    def __call__(self, *, at_once: bool = False) -> None:
        self._wanted, self._urgent = True, self._urgent or at_once
        if at_once or not self._rest.isActive():
            self._start()

    def _start(self) -> None:
        if self._wanted and not self._loading:
            self._loading, self._wanted, self._urgent, self._started = True, False, False, time.monotonic()
            self._jobs.run(self._load, partial(self._finish, self._show), partial(self._finish, self._failed))

    def _finish(self, then: Callable[..., object], result: object) -> None:
        self._loading = False
        self._rest.start(0 if self._urgent else int(max(_SHORTEST_REST, (time.monotonic() - self._started) * 3) * 1000))
        then(result)
