"""Runs work off the GUI thread, and hands the result back on it."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from cachepin.errors import CachepinError

T = TypeVar("T")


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
        with suppress(RuntimeError):  # raised if the app has quit in the meantime
            self._finished.emit(lambda: call(value))

    def _deliver(self, call: Callable[[], object]) -> None:
        call()
