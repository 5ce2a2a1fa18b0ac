"""Starts the worker, hands it orders, and brings it back when it dies. It runs on the service's event loop."""

import asyncio
import itertools
import os
import subprocess
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from cachepin.engine import install
from cachepin.engine.protocol import WORKER_FLAG, Answer, EngineSettings, EngineState, Order
from cachepin.messages.api_error import ApiError

SAVING_SECONDS = 15
_LONGEST_LINE = 2**26
_SHORTEST_SOUND_LIFE = 10
_MOST_QUICK_DEATHS = 3
_answers = msgspec.json.Decoder(Answer)


def model_name(path: str) -> str:
    return Path(path).stem


class EngineHost:
    def __init__(
        self, program: Sequence[str], settings: Callable[[], EngineSettings], changed: Callable[[], object]
    ) -> None:
        self.state = EngineState()
        self.settings = settings
        self._program, self._changed = program, changed
        self._process: asyncio.subprocess.Process | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._loaded_with: EngineSettings | None = None
        self._turn, self._settled = asyncio.Lock(), asyncio.Event()
        self._orders: dict[int, asyncio.Queue[Answer]] = {}
        self._ids = itertools.count(1)
        self._last_used = time.monotonic()
        self._quick_deaths = 0

    @property
    def idle_seconds(self) -> float:
        return 0 if self._orders or self.state.phase != "ready" else time.monotonic() - self._last_used

    async def load(self) -> None:
        """Returns once the model is ready. New settings wait until no request is running. Raises ApiError."""
        async with self._turn:
            wanted = self.settings()
            if self._process and wanted != self._loaded_with and not self._orders:
                await self._end_worker()
            if self._process is None:
                await self._start(wanted)
        await self._settled.wait()
        self._last_used = time.monotonic()
        if self.state.phase != "ready":
            raise ApiError(400, self.state.problem or "The model was unloaded.")

    async def unload(self) -> None:
        async with self._turn:
            await self._end_worker()

    async def ask(self, action: Literal["message", "count"], body: bytes) -> AsyncGenerator[Answer]:
        """Closing it early stops the work."""
        await self.load()
        order, answers = next(self._ids), asyncio.Queue[Answer]()
        self._orders[order] = answers
        self._send(Order(order, action, len(body)), body)
        done = False
        try:
            while not done:
                done = (answer := await answers.get()).done
                yield answer
        finally:
            del self._orders[order]
            self._last_used = time.monotonic()
            if not done:
                self._send(Order(order, "cancel"))

    def _send(self, order: object, body: bytes = b"") -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(msgspec.json.encode(order) + b"\n" + body)

    def _show(self, state: EngineState) -> None:
        self.state = state
        (self._settled.clear if state.phase == "loading" else self._settled.set)()
        self._changed()

    async def _start(self, settings: EngineSettings) -> None:
        name = model_name(settings.model)
        if not settings.model or not install.is_installed():
            problem = install.missing_engine() if settings.model else "No local model is chosen. Choose a GGUF file."
            self._show(EngineState(phase="failed", name=name, problem=problem))
            return
        self._show(EngineState(phase="loading", name=name))
        # In a session of its own, so that Ctrl-C leaves it the time to save its cache.
        self._process = await asyncio.create_subprocess_exec(
            *self._program,
            WORKER_FLAG,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            limit=_LONGEST_LINE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        self._loaded_with = settings
        self._send(settings)
        self._watcher = asyncio.create_task(self._watch(self._process))

    async def _end_worker(self) -> None:
        process, watcher, self._process = self._process, self._watcher, None
        if process and process.stdin and watcher:
            process.stdin.close()  # it then saves its cache, and ends
            await asyncio.wait([watcher], timeout=SAVING_SECONDS + 3 if self.state.phase == "ready" else 0)
            with suppress(ProcessLookupError):
                process.kill()
            await watcher
        self._show(EngineState())

    async def _watch(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        born = time.monotonic()
        with suppress(ValueError):  # a line that was cut by its death
            while line := await process.stdout.readline():
                answer = _answers.decode(line)
                if answer.state:
                    self._show(answer.state)
                elif answer.id in self._orders:
                    self._orders[answer.id].put_nowait(answer)
        code = await process.wait()
        crashed = self._process is process
        ending = f"The local model's worker crashed (exit code {code})" if crashed else "The local model was unloaded"
        for answers in self._orders.values():
            answers.put_nowait(Answer(error=(500, f"{ending}. Try again."), done=True))
        if not crashed:
            return
        self._process = None
        self._quick_deaths = self._quick_deaths + 1 if time.monotonic() - born < _SHORTEST_SOUND_LIFE else 0
        if self.state.phase == "ready" and self._quick_deaths < _MOST_QUICK_DEATHS:
            await self._start(self.settings())
        elif self.state.phase != "failed":
            problem = f"{ending}. The model may be damaged, or too large: try a smaller one, or a smaller context."
            self._show(EngineState(phase="failed", name=self.state.name, problem=problem))
