"""The faults and notices on show, and the revision that watchers wait on. Any thread may post."""

import asyncio
import logging
import threading
import time
from collections import deque
from contextlib import suppress

FAULT_SECONDS = 3600
_log = logging.getLogger("cachepin")


class StatusFeed:
    def __init__(self) -> None:
        self.revision = 1
        self.last_watched = 0.0
        self._lock = threading.Lock()
        self._faults: dict[str, tuple[float, str]] = {}
        self._notices: deque[str] = deque(maxlen=20)
        self._waiters: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    @property
    def faults(self) -> list[str]:
        """A fault that nothing takes back leaves an hour after it was last seen."""
        return [text for seen, text in self._faults.copy().values() if time.time() - seen < FAULT_SECONDS]

    @property
    def notices(self) -> list[str]:
        return list(self._notices.copy())

    def fault(self, topic: str, text: str | None) -> None:
        _, old = self._faults.pop(topic, (0, None))
        if text is not None:
            self._faults[topic] = (time.time(), text)
        if text != old:
            if text is not None:
                _log.warning("%s", text)
            self.changed()

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self._notices.append(text)
            _log.info("%s", text)
            self.changed()

    def changed(self) -> None:
        with self._lock:
            self.revision += 1
            for event, loop in self._waiters.items():
                loop.call_soon_threadsafe(event.set)

    async def wait_past(self, revision: int, seconds: float) -> None:
        event = asyncio.Event()
        self.last_watched = time.time()
        with self._lock:
            if self.revision != revision:
                return
            self._waiters[event] = asyncio.get_running_loop()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), seconds)
        finally:
            with self._lock:
                del self._waiters[event]
