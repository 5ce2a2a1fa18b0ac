"""The state of a running service, and what the relay asks of it."""

import asyncio
import os
import time
from collections import Counter

from cachepin import __version__
from cachepin.claude_code.hook import own_command
from cachepin.config import routes
from cachepin.config.paths import Home, claude_folder
from cachepin.control.status import Status
from cachepin.engine.host import EngineHost
from cachepin.engine.protocol import ENGINE, EngineSettings
from cachepin.errors import CachepinError
from cachepin.fixes.rewriter import Switches
from cachepin.ledger.writer import LedgerWriter
from cachepin.messages.api_error import ApiError
from cachepin.messages.exchange import NO_SESSION
from cachepin.messages.upstream import Upstream
from cachepin.proxy.capture import Capture
from cachepin.service.follower import Follower
from cachepin.service.options import LiveOptions
from cachepin.service.recorder import Recorder
from cachepin.service.status_feed import StatusFeed

IN_USE_SECONDS = 300
_PREFIX = routes.PREFIX.encode()


class Service:
    def __init__(
        self, home: Home, port: int, upstream: Upstream | None, options: LiveOptions, feed: StatusFeed
    ) -> None:
        self.home = home
        self.port = port
        self.last_used = time.time()
        self.options = options
        self.feed = feed
        self.fault = feed.fault
        self.writer = LedgerWriter(home, patience=0.5)
        self.recorder = Recorder(home, self.writer, feed, options)
        self.follower = Follower(claude_folder(), self.writer, feed)
        self.engine = EngineHost(own_command(), self._engine_settings, feed.changed)
        self.ready = upstream != ENGINE
        self._bare = upstream
        self._routes: dict[bytes, Upstream] = {}
        self._streams: Counter[str] = Counter()
        self._last_call: dict[str, float] = {}

    @property
    def switches(self) -> Switches:
        return self.options.current.switches

    @property
    def streams(self) -> int:
        return self._streams.total()

    def _engine_settings(self) -> EngineSettings:
        options = self.options.current
        return EngineSettings(
            model=options.model,
            cache_folder=str(self.home.engine_cache),
            context=options.context,
            kv_type=options.kv_type,
            gpu_layers=options.gpu_layers,
            parallel=options.parallel,
            ram_bytes=options.cache_ram_mb * 2**20,
            disk_bytes=options.cache_disk_mb * 2**20,
        )

    async def tend_engine(self) -> None:
        """Loads the model that `serve --model` names, and unloads any that has been idle. Raises ApiError."""
        if not self.ready:
            await self.engine.load()
            self.ready = True
        while True:
            limit = self.options.current.unload_after_minutes * 60
            await asyncio.sleep(min(limit or 30, 30))
            if self.engine.idle_seconds > limit > 0:
                await self.engine.unload()

    def route(self, path: bytes) -> tuple[Upstream, bytes]:
        if not path.startswith(_PREFIX):
            if self._bare is None:
                # A guess could send a credential to a server that it was never meant for.
                raise ApiError(
                    404, "cachepin has no upstream at this URL. Run `cachepin fix`, or `cachepin serve --upstream URL`."
                )
            return self._bare, path
        name, slash, rest = path.removeprefix(_PREFIX).partition(b"/")
        if name not in self._routes:
            try:
                upstream = routes.load_route(self.home, name.decode("latin-1"))
            except (CachepinError, OSError) as error:
                raise ApiError(500, f"cachepin cannot tell this URL's upstream: {error}") from None
            if upstream is None:
                raise ApiError(404, "cachepin does not know this URL's upstream. Run `cachepin undo`, then fix again.")
            self._routes[name] = upstream
        return self._routes[name], slash + rest

    def began(self, capture: Capture) -> None:
        self._streams[_session_of(capture)] += 1

    def ended(self, capture: Capture) -> None:
        session = _session_of(capture)
        self._streams -= Counter([session])
        self._last_call.pop(session, None)
        self._last_call[session] = self.last_used = time.time()
        while next(iter(self._last_call.values())) < time.time() - IN_USE_SECONDS:
            del self._last_call[next(iter(self._last_call))]
        self.recorder.record(capture)

    def status(self) -> Status:
        recent = (session for session, last in self._last_call.items() if time.time() - last < IN_USE_SECONDS)
        return Status(
            options=self.options.current.options(),
            version=__version__,
            pid=os.getpid(),
            port=self.port,
            revision=self.feed.revision,
            bare_kind=self._bare.kind if self._bare else None,
            importing=self.follower.progress,
            engine=self.engine.state,
            streams=self.streams,
            sessions=sorted({*self._streams, *recent}),
            faults=self.feed.faults,
            notices=self.feed.notices,
        )

    def close(self) -> None:
        self.follower.close()
        self.recorder.flush()
        self.writer.close()


def _session_of(capture: Capture) -> str:
    return capture.headers.get("x-claude-code-session-id", NO_SESSION)[:200]
