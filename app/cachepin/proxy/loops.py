"""Notices a request that another proxy has sent back to us.

The usual way is a `Via` header on every request, but we add none to a request that is plainly not
looping. Only one that looks like a request that is still waiting for its answer gets it.
"""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from cachepin.messages.api_error import ApiError
from cachepin.proxy.headers import Headers

_MOST_UNMARKED = 32
"""Requests that wait at once. A loop through a proxy that changes each body shows only by their number."""


class LoopGuard:
    def __init__(self) -> None:
        self._mark = f"1.1 cachepin-{secrets.token_hex(4)}".encode()
        self._waiting_sizes: Counter[int] = Counter()

    @contextmanager
    def passing(self, headers: Headers, size_received: int, size_sent: int) -> Iterator[Headers]:
        """Gives the headers to send, and lasts until the server has begun its answer. Raises ApiError."""
        if any(name == b"via" and self._mark in value for name, value in headers):
            raise ApiError(
                508, "cachepin's upstream sends its requests back to cachepin. Name the real server instead."
            )
        if self._waiting_sizes[size_received] or self._waiting_sizes.total() >= _MOST_UNMARKED:
            headers = [*headers, (b"via", self._mark)]
        self._waiting_sizes[size_sent] += 1
        try:
            yield headers
        finally:
            self._waiting_sizes -= Counter([size_sent])
