"""What a running service does now and then, unasked."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress

from cachepin.claude_code.settings.retention import delete_old_prompt_text
from cachepin.control.status import StopWhen
from cachepin.service.presence import Presence
from cachepin.service.resources import return_memory
from cachepin.service.service import Service
from cachepin.service.shutdown import Shutdown

_WATCH_SECONDS = 2
_REST_SECONDS = 5
_AGEING_SECONDS = 3600


def chores(service: Service, presence: Presence, shutdown: Shutdown) -> list[Coroutine[None, None, None]]:
    return [_watch_folder(presence, shutdown), _return_memory_at_rest(service), _age_prompt_text(service)]


async def _watch_folder(presence: Presence, shutdown: Shutdown) -> None:
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        with suppress(OSError):
            if presence.is_folder_gone:  # no command could find us any more
                shutdown.stop(StopWhen.IDLE)
                return
            presence.publish()


async def _return_memory_at_rest(service: Service) -> None:
    returned_at = time.time()
    while True:
        await asyncio.sleep(_REST_SECONDS)
        is_resting = not service.streams and time.time() - service.last_used > _REST_SECONDS
        if is_resting and returned_at < service.last_used:
            await asyncio.to_thread(service.recorder.flush)  # it holds the bodies until it has read them
            return_memory()
            returned_at = time.time()


async def _age_prompt_text(service: Service) -> None:
    while True:
        await asyncio.to_thread(delete_old_prompt_text, service.home)
        await asyncio.sleep(_AGEING_SECONDS)
