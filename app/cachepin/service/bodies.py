"""Recent request bodies: in memory, to show what changed, and on disk where the user has asked for that."""

import re
import threading
import time
from collections import OrderedDict

from cachepin.config.files import write_atomically
from cachepin.config.paths import Home
from cachepin.diagnosis.excerpt import changed_text
from cachepin.ledger.read.reader import Comparison
from cachepin.messages.body import RequestBody

MEMORY_BYTES = 8 * 2**20
RECORDING_BYTES = 256 * 2**20
_MOST_EXCERPTS = 200


class RecentBodies:
    """A call is known by the moment at which it began."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bodies: OrderedDict[float, bytes] = OrderedDict()
        self._size = 0
        self._excerpts: OrderedDict[int, str] = OrderedDict()

    def keep(self, started: float, body: bytes) -> None:
        if len(body) <= MEMORY_BYTES // 2:
            with self._lock:
                self._size += len(body) - len(self._bodies.pop(started, b""))
                self._bodies[started] = body
                while self._size > MEMORY_BYTES:
                    _, oldest = self._bodies.popitem(last=False)
                    self._size -= len(oldest)

    def note_change(self, rebuild: int, comparison: Comparison) -> None:
        """The bodies soon make room for others, and the excerpt stays."""
        with self._lock:
            old = self._bodies.get(comparison.earlier.started)
            new = self._bodies.get(comparison.later.started)
        if old and new and rebuild not in self._excerpts:
            self._excerpts[rebuild] = changed_text(RequestBody(old).get, RequestBody(new).get, comparison.location)
            if len(self._excerpts) > _MOST_EXCERPTS:
                self._excerpts.popitem(last=False)

    def excerpt(self, rebuild: int) -> str | None:
        return self._excerpts.get(rebuild)


def record_body(home: Home, session: str, started: float, body: bytes) -> None:
    moment = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(started))}-{started % 1 * 1e6:06.0f}"
    write_atomically(home.recordings / f"{moment}-{re.sub('[^0-9A-Za-z]', '', session)[:8]}.json", body)
    room = RECORDING_BYTES
    for path in sorted(home.recordings.glob("*.json"), reverse=True):
        room -= path.stat().st_size
        if room < 0:
            path.unlink()
