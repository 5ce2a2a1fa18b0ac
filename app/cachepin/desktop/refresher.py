"""Keeps a view up to date without loading its data more often than the machine can afford."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

from PySide6.QtCore import QTimer

from cachepin.desktop.jobs import Jobs

T = TypeVar("T")

_SHORTEST_REST_SECONDS = 0.15  # a faster refresh would look no different
_REST_PER_SECOND_OF_LOADING = 3  # so loading takes at most a quarter of the time


class Refresher(Generic[T]):
    """Call it to ask for a load. Calls that come during a load, or the rest after it, add up to one more load."""

    def __init__(
        self, jobs: Jobs, load: Callable[[], T], show: Callable[[T], object], failed: Callable[[str], object]
    ) -> None:
        self._jobs = jobs
        self._load = load
        self._show = show
        self._failed = failed
        self._loading = False
        self._wanted = False
        self._skip_rest = False
        self._started = 0.0
        self._rest = QTimer(jobs, singleShot=True)
        self._rest.timeout.connect(self._start)

    def __call__(self, *, at_once: bool = False) -> None:
        """`at_once` skips the rest, for when the user is waiting."""
        self._wanted = True
        if at_once:
            self._skip_rest = True
        if at_once or not self._rest.isActive():
            self._start()

    def _start(self) -> None:
        if self._loading or not self._wanted:
            return
        self._loading = True
        self._wanted = False
        self._skip_rest = False
        self._started = time.monotonic()
        self._jobs.run(self._load, self._loaded, self._not_loaded)

    def _loaded(self, result: T) -> None:
        self._start_rest()
        self._show(result)

    def _not_loaded(self, why: str) -> None:
        self._start_rest()
        self._failed(why)

    def _start_rest(self) -> None:
        self._loading = False
        if self._skip_rest:
            self._rest.start(0)
            return
        loading_seconds = time.monotonic() - self._started
        rest_seconds = max(_SHORTEST_REST_SECONDS, loading_seconds * _REST_PER_SECOND_OF_LOADING)
        self._rest.start(int(rest_seconds * 1000))
