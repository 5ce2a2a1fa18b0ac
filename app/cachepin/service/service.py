"""The state of a running service, and what the relay asks of it."""

import asyncio
import os
import time
from collections import Counter

from starlette.types import Scope

from cachepin import __version__
from cachepin.claude_code.hook import own_command
from cachepin.config.paths import Home
from cachepin.control.status import Status
from cachepin.engine.host.worker_process import EngineHost
from cachepin.engine.protocol import EngineSettings
from cachepin.errors import CachepinError
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.caller import identify
from cachepin.messages.exchange import NO_SESSION
from cachepin.proxy.capture import Capture
from cachepin.proxy.delivery import Delivery
from cachepin.savings.lean import LeanChoice, suits
from cachepin.servers.server import Server
from cachepin.service.companion.handler import CompanionHandler
from cachepin.service.companion.lean import current_choice
from cachepin.service.companion.protocol import LeanQuestion
from cachepin.service.deliveries import Deliveries
from cachepin.service.follower import Follower
from cachepin.service.options import LiveOptions
from cachepin.service.recorder import Recorder
from cachepin.service.status_feed import StatusFeed

IN_USE_SECONDS = 300
_LONGEST_ENGINE_CHECK_SECONDS = 30


class Service:
    def __init__(self, home: Home, port: int, bare: Server | None, options: LiveOptions, feed: StatusFeed) -> None:
        self.home = home
        self.port = port
        self.last_used = time.time()
        self.options = options
        self.feed = feed
        self.fault = feed.fault
        self.deliveries = Deliveries(home, bare)
        self.writer = LedgerWriter(home, patience=0.5)
        self.recorder = Recorder(home, self.writer, feed, options, self.deliveries.replies)
        self.companion = CompanionHandler(home, port, options, feed, self.deliveries.replies, self.recorder.record)
        self.follower = Follower(home, self.writer, feed)
        self.engine = EngineHost(own_command(), self._engine_settings, feed.changed)
        self.ready = bare is None or not bare.is_local_model
        self._bare = bare
        self._streams: Counter[str] = Counter()
        self._last_calls: dict[str, float] = {}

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
            threads=options.threads,
            chat_template=options.chat_template,
            speculates=options.speculation == "auto",
            projector=options.projector,
            keep_thinking=options.keep_thinking,
            sampling=options.sampling,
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
            await asyncio.sleep(min(limit or _LONGEST_ENGINE_CHECK_SECONDS, _LONGEST_ENGINE_CHECK_SECONDS))
            if limit and self.engine.idle_seconds > limit:
                await self.engine.unload()

    async def delivery(self, scope: Scope, headers: dict[str, str]) -> Delivery:
        return await self.deliveries.delivery(scope, headers, self.options.current.switches)

    def began(self, capture: Capture) -> None:
        self._streams[_session_of(capture)] += 1

    def ended(self, capture: Capture) -> None:
        session = _session_of(capture)
        self._streams -= Counter([session])
        self.last_used = time.time()
        self._last_calls = {**self._recent_sessions(), session: self.last_used}
        self.recorder.record(capture)

    def _recent_sessions(self) -> dict[str, float]:
        oldest = time.time() - IN_USE_SECONDS
        return {session: last for session, last in self._last_calls.items() if last > oldest}

    def lean_choice(self, question: LeanQuestion) -> LeanChoice:
        """Empty unless the whole history is in, since only that shows what is in use."""
        if not self.options.current.lean_prompt or not suits(question.client, question.model):
            return LeanChoice()
        self.recorder.flush()
        if not self.follower.catch_up():
            return LeanChoice()
        try:
            choice = current_choice(self.home)
        except (CachepinError, OSError) as error:
            self.fault("lean", f"New sessions load nothing on demand: {error}")
            return LeanChoice()
        self.fault("lean", None)
        return choice

    def status(self) -> Status:
        return Status(
            options=self.options.current.options(),
            version=__version__,
            pid=os.getpid(),
            port=self.port,
            revision=self.feed.revision,
            bare_kind=self._bare.answers if self._bare else None,
            importing=self.follower.progress,
            has_caught_up=self.follower.has_caught_up,
            engine=self.engine.state,
            streams=self.streams,
            sessions=sorted({*self._streams, *self._recent_sessions()}),
            faults=self.feed.faults,
            notices=self.feed.notices,
        )

    def close(self) -> None:
        self.follower.close()
        self.recorder.close()
        self.writer.close()


def _session_of(capture: Capture) -> str:
    return identify(capture.headers, None).session or NO_SESSION
