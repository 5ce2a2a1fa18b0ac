"""When the service ends."""

import asyncio
import os
import time
from collections.abc import Callable

from cachepin.claude_code.hook import BACKGROUND
from cachepin.service.service import Service

DRAINED_SECONDS = 600


class Shutdown:
    def __init__(self, service: Service, end: Callable[[], None]) -> None:
        self.ending = False
        self._service = service
        self._end = end
        self._waiting: asyncio.Task[None] | None = None

    def stop(self, when: str) -> None:
        """`now`; `idle`, once no stream is open; or `drained`, once nothing has needed the service for a while."""
        conditions: dict[str, tuple[Callable[[], bool], float]] = {
            "now": (lambda: True, 0),
            "idle": (lambda: not self._service.streams, 0.2),
            "drained": (self._drained, DRAINED_SECONDS / 100),
        }
        if when not in conditions:
            raise ValueError(f"`when` must be one of {', '.join(conditions)}.")
        if when == "drained" and (self._waiting or BACKGROUND not in os.environ):
            return  # a service in the foreground is the user's to end
        if self._waiting:
            self._waiting.cancel()
        self._waiting = asyncio.create_task(self._end_once(*conditions[when]))

    def _drained(self) -> bool:
        service = self._service
        unused = time.time() - max(service.last_used, service.feed.last_watched) > DRAINED_SECONDS
        return unused and not service.streams and not service.home.undo_record.exists()

    async def _end_once(self, ready: Callable[[], bool], pause: float) -> None:
        await asyncio.sleep(pause)
        while not ready():
            await asyncio.sleep(pause)
        self._end()
