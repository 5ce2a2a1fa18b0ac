"""What the relay keeps of one call, in memory, until it has been read."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from cachepin.fixes.rewriter import Rewrite
from cachepin.messages.exchange import CLIENT_LEFT
from cachepin.servers.server import Server

LARGEST_COPY = 64 * 2**20
_MOST_ARRIVALS = 2000
"""The first token is among these, even after an hour of keep-alives."""


class Arrival(NamedTuple):
    size: int
    """Of the reply so far."""
    seconds: float


@dataclass
class Capture:
    server: Server
    headers: dict[str, str]
    body: bytes
    rewrite: Rewrite
    started: float = field(default_factory=time.time)
    status: int = CLIENT_LEFT
    reply_headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    reply: bytearray = field(default_factory=bytearray)
    arrivals: list[Arrival] = field(default_factory=list)
    duration: float = 0.0
    client_left: bool = False
    _clock: float = field(default_factory=time.monotonic)

    def add(self, chunk: bytes) -> None:
        if len(self.reply) < LARGEST_COPY:
            self.reply += chunk
        if len(self.arrivals) < _MOST_ARRIVALS:
            self.arrivals.append(Arrival(len(self.reply), time.monotonic() - self._clock))

    def finish(self) -> None:
        self.duration = time.monotonic() - self._clock
