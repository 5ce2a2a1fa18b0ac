"""When the service ends."""

import asyncio
from collections.abc import Callable

from cachepin.service.service import Service


class Life:
    def __init__(self, service: Service, end: Callable[[], None]) -> None:
        self.ending = False
        self._service = service
        self._end = end
        self._waiting: asyncio.Task[None] | None = None

    def stop(self, when: str) -> None:
        """ "now", or "idle": once no stream is open."""
        conditions: dict[str, Callable[[], bool]] = {"now": lambda: True, "idle": lambda: not self._service.streams}
        if when not in conditions:
            raise ValueError(f"`when` must be one of {', '.join(conditions)}.")
        if self._waiting:
            self._waiting.cancel()
        self._waiting = asyncio.create_task(self._end_once(conditions[when]))

    async def _end_once(self, ready: Callable[[], bool]) -> None:
        while not ready():
            await asyncio.sleep(0.2)
        self._end()
