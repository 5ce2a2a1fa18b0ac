"""What the relay keeps of one call, in memory, until it has been read."""

import time
from dataclasses import dataclass, field

from cachepin.fixes.rewriter import Rewrite
from cachepin.messages.exchange import CLIENT_LEFT
from cachepin.servers.server import Server

LARGEST_COPY = 64 * 2**20
_FIRST_CONTENT = b"content_block_"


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
    first_token: float | None = None
    duration: float = 0.0
    _clock: float = field(default_factory=time.monotonic)

    def add(self, chunk: bytes) -> None:
        if len(self.reply) < LARGEST_COPY:
            self.reply += chunk
        # The search overlaps the last chunk, in case the event's name was split.
        if self.first_token is None and self.reply.find(_FIRST_CONTENT, -len(chunk) - len(_FIRST_CONTENT)) >= 0:
            self.first_token = time.monotonic() - self._clock

    def finish(self) -> None:
        self.duration = time.monotonic() - self._clock
