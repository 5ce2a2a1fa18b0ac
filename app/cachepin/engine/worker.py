"""The worker process. One thread reads orders and prepares prompts; the main one runs the model.

It ends, after saving its cache, when its input does: also when the service was killed.
"""

import os
import queue
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import msgspec
import psutil
from filelock import FileLock

from cachepin.engine.generation import Generation
from cachepin.engine.host import SAVING_SECONDS, model_name
from cachepin.engine.loading import LoadedModel, load
from cachepin.engine.prefix_cache import PrefixCache
from cachepin.engine.protocol import Answer, EngineSettings, EngineState, Order
from cachepin.engine.request import read_request
from cachepin.engine.scheduler import Job, Scheduler
from cachepin.engine.store import Store
from cachepin.errors import CachepinError
from cachepin.messages.api_error import ApiError

KEEP_ALIVE_SECONDS = 60.0
_FLUSH_SECONDS = 0.1
"""Every flush wakes the service and the client, which take a core from the model."""
_STATE_SECONDS = 1.0


class Pipe:
    def __init__(self, output: BinaryIO) -> None:
        self._output, self._lock = output, threading.Lock()

    def send(self, answer: Answer) -> None:
        with self._lock, suppress(OSError):
            self._output.write(msgspec.json.encode(answer) + b"\n")
            self._output.flush()


@dataclass
class _Stream:
    job: Job
    generation: Generation
    streamed: bool
    last_sent: float = field(default_factory=time.monotonic)


class Worker:
    def __init__(self, model: LoadedModel, settings: EngineSettings, pipe: Pipe) -> None:
        self._model, self._pipe = model, pipe
        store = Store(Path(settings.cache_folder), model.identity, settings.ram_bytes, settings.disk_bytes)
        self._cache = PrefixCache(
            model.context, store, model.vocabulary.spellings, int(settings.ram_bytes / max(model.bytes_per_token, 1))
        )
        self._scheduler = Scheduler(model.context, self._cache, settings.parallel)
        self._inbox: queue.SimpleQueue[tuple[int, _Stream | None] | None] = queue.SimpleQueue()
        self._streams: dict[int, _Stream] = {}
        self._state_sent = 0.0

    def read_orders(self, orders: BinaryIO) -> None:
        with suppress(OSError, ValueError):
            while line := orders.readline():
                order = msgspec.json.decode(line, type=Order)
                try:
                    self._take(order, orders.read(order.size))
                except ApiError as error:
                    self._pipe.send(Answer(order.id, error=(error.status, str(error)), done=True))
                except Exception as error:
                    problem = f"The request has a block that the local model cannot read ({type(error).__name__})."
                    self._pipe.send(Answer(order.id, error=(400, problem), done=True))
        self._inbox.put(None)

    def _take(self, order: Order, body: bytes) -> None:
        if order.action == "cancel":
            self._inbox.put((order.id, None))
            return
        prompt = self._model.prompter.prompt(request := read_request(body))
        size, largest = len(prompt.tokens), self._model.context.window - 1
        if order.action == "count":
            self._pipe.send(Answer(order.id, tokens=size, done=True))
            return
        if size > largest:  # these very words make Claude Code compact
            raise ApiError(400, f"prompt is too long: {size} tokens > {largest} maximum")
        generation = Generation(self._model, request, prompt)
        self._pipe.send(Answer(order.id, streamed=bool(request.stream)))
        self._inbox.put((order.id, _Stream(Job(prompt, generation), generation, bool(request.stream))))

    def run(self) -> None:
        self._send_state()
        while self._take_orders():
            self._scheduler.step()
            self._flush()
        self._cache.persist(SAVING_SECONDS)

    def _take_orders(self) -> bool:
        while not (self._streams and self._inbox.empty()):
            if not self._streams:
                self._send_state()
            if (item := self._inbox.get()) is None:
                return False
            order, stream = item
            if stream:
                self._streams[order] = stream
                self._scheduler.waiting.append(stream.job)
            elif cancelled := self._streams.pop(order, None):
                self._scheduler.end(cancelled.job)
        return True

    def _flush(self) -> None:
        now = time.monotonic()
        for order, stream in list(self._streams.items()):
            reply, done, silence = stream.generation.reply, stream.generation.done, now - stream.last_sent
            if stream.streamed and not done and silence > KEEP_ALIVE_SECONDS:
                reply.keep_alive()
            if done or (stream.streamed and reply.events and (silence > _FLUSH_SECONDS or not stream.job.writing)):
                self._pipe.send(Answer(order, reply.events, done=done))
                reply.events, stream.last_sent = [], now if stream.job.writing else now - _FLUSH_SECONDS
            if done:
                del self._streams[order]
        if now - self._state_sent > _STATE_SECONDS:
            self._send_state()

    def _send_state(self) -> None:
        model, scheduler, self._state_sent = self._model, self._scheduler, time.monotonic()
        reading = [job for job in scheduler.running if not job.writing]
        progress = (
            sum(job.position - (job.read or 0) for job in reading),
            sum(len(job.tokens) - (job.read or 0) for job in reading),
        )
        state = EngineState(
            phase="ready",
            name=model.name,
            warnings=model.warnings,
            pid=os.getpid(),
            backend=model.backend,
            window=model.context.window,
            memory_bytes=psutil.Process().memory_info().rss,
            gpu_bytes=model.gpu_bytes,
            cache_ram_bytes=self._cache.store.ram_bytes,
            cache_disk_bytes=self._cache.store.disk_bytes,
            streams=len(self._streams),
            prefill=progress if reading else None,
            prefill_speed=scheduler.prefill_speed.value,
            decode_speed=scheduler.decode_speed.value,
        )
        self._pipe.send(Answer(state=state))


def run_worker() -> None:
    pipe = Pipe(os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # a library's own output must not enter the protocol
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=EngineSettings)
    with FileLock(f"{settings.cache_folder}.lock"):  # an earlier worker may still be saving
        try:
            worker = Worker(load(settings), settings, pipe)
        except (CachepinError, OSError) as error:
            pipe.send(Answer(state=EngineState(phase="failed", name=model_name(settings.model), problem=str(error))))
            return
        threading.Thread(target=worker.read_orders, args=(sys.stdin.buffer,), daemon=True).start()
        worker.run()
    os._exit(0)  # freeing a model piece by piece only delays the next worker
