"""Starts the worker, hands it orders, and restarts it when it crashes. Runs on the service's event loop."""

import asyncio
import itertools
import os
import subprocess
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import suppress

import msgspec

from cachepin.engine.host.error_log import ErrorLog
from cachepin.engine.protocol import (
    SAVING_SECONDS,
    WORKER_FLAG,
    EngineSettings,
    EngineState,
    Failure,
    Order,
    OrderKind,
    Phase,
    WorkerAnswer,
)
from cachepin.engine.setup import install
from cachepin.messages.api_error import ApiError

_EXIT_SECONDS = 3
"""What a worker gets beyond its time for saving, before it is killed."""
_LONGEST_ANSWER = 2**26
"""In bytes. A reply that is not streamed comes as one line."""
_EARLY_CRASH_SECONDS = 10
_MOST_EARLY_CRASHES = 3
"""After so many in a row, each soon after its start, another restart is unlikely to help."""
_WORKER_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # numpy's threads would only compete with the model's
    "GGML_NO_BACKTRACE": "1",  # it would start a debugger, and bury the message that names the cause
}

_answer_decoder = msgspec.json.Decoder(WorkerAnswer)


class EngineHost:
    def __init__(
        self, program: Sequence[str], settings: Callable[[], EngineSettings], changed: Callable[[], object]
    ) -> None:
        """`program` is the command that runs cachepin. `changed` is called whenever `state` has changed."""
        self.state = EngineState()
        self.settings = settings
        self._program = program
        self._changed = changed
        self._process: asyncio.subprocess.Process | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._loaded_with: EngineSettings | None = None
        self._error_log: ErrorLog | None = None
        self._lock = asyncio.Lock()
        """Held while a worker is started or stopped."""
        self._not_loading = asyncio.Event()
        self._orders: dict[int, asyncio.Queue[WorkerAnswer]] = {}
        """The answers to each open order, by its id."""
        self._order_ids = itertools.count(1)
        self._last_used = time.monotonic()
        self._early_crashes = 0
        self._restart_notice: str | None = None
        """Shown for as long as the worker that replaced a crashed one runs."""

    @property
    def idle_seconds(self) -> float:
        if self._orders or self.state.phase is not Phase.READY:
            return 0
        return time.monotonic() - self._last_used

    async def load(self) -> None:
        """Returns once the model is ready. New settings wait until no request is running. Raises ApiError."""
        async with self._lock:
            settings = self.settings()
            is_outdated = self._process is not None and settings != self._loaded_with
            if is_outdated and not self._orders:
                await self._stop_worker()
            if self._process is None:
                await self._start_worker(settings)
        await self._not_loading.wait()
        self._last_used = time.monotonic()
        if self.state.phase is not Phase.READY:
            raise ApiError(400, self.state.problem or "The model was unloaded.")

    async def unload(self) -> None:
        async with self._lock:
            await self._stop_worker()

    async def ask(self, action: OrderKind, body: bytes) -> AsyncGenerator[WorkerAnswer]:
        """Yields the worker's answers. Closing it early cancels the order."""
        await self.load()
        if self._error_log:
            self._error_log.expect_prompts()
        order_id = next(self._order_ids)
        answers = asyncio.Queue[WorkerAnswer]()
        self._orders[order_id] = answers
        self._send(Order(order_id, action, len(body)), body)
        done = False
        try:
            while not done:
                answer = await answers.get()
                done = answer.done
                yield answer
        finally:
            del self._orders[order_id]
            self._last_used = time.monotonic()
            if not done:
                self._send(Order(order_id, OrderKind.CANCEL))

    def _send(self, message: EngineSettings | Order, body: bytes = b"") -> None:
        stdin = self._process.stdin if self._process else None
        if stdin and not stdin.is_closing():
            stdin.write(msgspec.json.encode(message) + b"\n" + body)

    def _set_state(self, state: EngineState) -> None:
        self.state = state
        if state.phase is Phase.LOADING:
            self._not_loading.clear()
        else:
            self._not_loading.set()
        if state.phase in (Phase.UNLOADED, Phase.FAILED):
            self._restart_notice = None
        self._changed()

    def _fail(self, name: str, problem: str) -> None:
        self._set_state(EngineState(phase=Phase.FAILED, name=name, problem=problem))

    async def _start_worker(self, settings: EngineSettings) -> None:
        if not settings.model:
            self._fail(settings.model_name, "No local model is chosen. Choose a GGUF file.")
            return
        if not install.is_installed():
            self._fail(settings.model_name, install.MISSING)
            return
        self._set_state(EngineState(phase=Phase.LOADING, name=settings.model_name))
        self._process = await asyncio.create_subprocess_exec(
            *self._program,
            WORKER_FLAG,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            limit=_LONGEST_ANSWER,
            env=os.environ | _WORKER_ENVIRONMENT,
            start_new_session=True,  # Ctrl-C must not reach it before it has saved its cache
        )
        self._loaded_with = settings
        self._error_log = ErrorLog(settings)
        self._send(settings)
        self._watcher = asyncio.create_task(self._watch(self._process, self._error_log))

    async def _stop_worker(self) -> None:
        process = self._process
        watcher = self._watcher
        self._process = None  # tells the watcher that this is no crash
        if process and process.stdin and watcher:
            process.stdin.close()  # the worker then saves its cache, and ends
            has_a_cache = self.state.phase is Phase.READY
            await asyncio.wait([watcher], timeout=SAVING_SECONDS + _EXIT_SECONDS if has_a_cache else 0)
            with suppress(ProcessLookupError):
                process.kill()
            await watcher
        self._set_state(EngineState())

    async def _watch(self, process: asyncio.subprocess.Process, log: ErrorLog) -> None:
        assert process.stdout and process.stderr
        started = time.monotonic()
        await asyncio.gather(self._read_answers(process.stdout, log), log.follow(process.stderr))
        exit_code = await process.wait()
        was_stopped = self._process is not process
        if not was_stopped:
            self._process = None

        if self.state.phase is Phase.FAILED:  # the worker has said why it could not load the model
            log.save(self.state.problem or "")
        elif was_stopped:
            self._fail_orders("The local model was unloaded. Try again.")
        else:
            crash = log.describe_crash(exit_code)
            log.save(crash)
            await self._recover_from_crash(crash, seconds_alive=time.monotonic() - started)

    async def _read_answers(self, stdout: asyncio.StreamReader, log: ErrorLog) -> None:
        with suppress(ValueError):  # a crash can cut the last line short
            async for line in stdout:
                answer = _answer_decoder.decode(line)
                if answer.state:
                    self._take_state(answer.state)
                elif answer.crash:
                    log.add_crash(answer.crash)
                elif answer.id in self._orders:
                    self._orders[answer.id].put_nowait(answer)

    def _take_state(self, state: EngineState) -> None:
        if state.phase is Phase.READY:
            state = msgspec.structs.replace(state, problem=self._restart_notice)
        self._set_state(state)

    async def _recover_from_crash(self, crash: str, seconds_alive: float) -> None:
        self._fail_orders(f"{crash} Try again.")
        if seconds_alive < _EARLY_CRASH_SECONDS:
            self._early_crashes += 1
        else:
            self._early_crashes = 0

        if self.state.phase is Phase.READY and self._early_crashes < _MOST_EARLY_CRASHES:
            self._restart_notice = f"{crash} It was restarted."
            async with self._lock:  # or a client's retry would start a second worker
                if self._process is None:
                    await self._start_worker(self.settings())
        else:
            advice = "The model may be damaged, or too large: try a smaller one, or a smaller context."
            self._fail(self.state.name, f"{crash} {advice}")

    def _fail_orders(self, message: str) -> None:
        for answers in self._orders.values():
            answers.put_nowait(WorkerAnswer(failure=Failure(500, message), done=True))
