"""When the service ends."""

import asyncio
import os
import time
from collections.abc import Callable

from cachepin.claude_code.settings.undo_record import load_record
from cachepin.control.keeper import KEEPER
from cachepin.control.status import StopWhen
from cachepin.service.service import Service

DRAINED_SECONDS = 600
_STREAM_CHECK_SECONDS = 0.05
"""Short enough to catch the gap between two calls of a busy session."""


class Shutdown:
    def __init__(self, service: Service, end: Callable[[], None]) -> None:
        self.has_begun = False
        self.follows_an_undo = False
        self._service = service
        self._end = end
        self._waiting: asyncio.Task[None] | None = None

    def stop(self, when: StopWhen) -> None:
        if when is StopWhen.DRAINED:  # undo is about to take the URLs' paths off the disk
            self._service.deliveries.hold_routes()
        if when is StopWhen.DRAINED and (self._waiting or KEEPER not in os.environ):
            return  # a service in the foreground is the user's to end
        if self._waiting:
            self._waiting.cancel()
        self._waiting = asyncio.create_task(self._end_when(when))

    async def _end_when(self, when: StopWhen) -> None:
        if when is StopWhen.DRAINED:
            await self._until_drained()
            self.follows_an_undo = True
        while when is StopWhen.IDLE and self._service.streams:
            await asyncio.sleep(_STREAM_CHECK_SECONDS)
        self._end()

    async def _until_drained(self) -> None:
        """A session keeps a route that undo has removed, and no hook is left to start the service for it."""
        clients = await asyncio.to_thread(self._service.deliveries.launches.running_clients)
        while not self._is_unused() or any(client.is_running() for client in clients):
            await asyncio.sleep(DRAINED_SECONDS / 100)

    def _is_unused(self) -> bool:
        service = self._service
        quiet_seconds = time.time() - max(service.last_used, service.feed.last_watched)
        return quiet_seconds > DRAINED_SECONDS and not service.streams and load_record(service.home).is_empty
