"""Answers Prometheus."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response

from cachepin.errors import CachepinError
from cachepin.ledger.read.counters import Counters
from cachepin.ledger.read.reader import read_ledger
from cachepin.messages.api_error import ApiError
from cachepin.proxy.guard import error_response
from cachepin.service.service import Service

_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._counters = Counters(service.home.root / "metrics.json")
        self._turn = asyncio.Lock()
        """The route needs no token, so it may take one thread at most."""

    async def answer(self, _: Request) -> Response:
        try:
            async with self._turn:
                return Response(await asyncio.to_thread(self._page), media_type=_TEXT_FORMAT)
        except CachepinError:  # its words name a path
            return error_response(ApiError(503, "The ledger cannot be read. `cachepin status` says why."))

    def _page(self) -> bytes:
        from cachepin.ledger.read.metrics import metrics_page  # only those who scrape pay for the library's memory

        service = self._service
        service.recorder.flush()
        if not service.follower.has_caught_up:  # or old history would look like a burst of use
            service.follower.catch_up()
        with read_ledger(service.home) as ledger:
            return metrics_page(ledger, self._counters)
