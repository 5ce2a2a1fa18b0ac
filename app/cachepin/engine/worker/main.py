"""The worker process. Its main thread runs the model, and sends the service what the model writes.

When its input ends, it saves its cache and ends too. That also happens if the service is killed.
"""

import os
import sys
import threading
import time
from pathlib import Path

import msgspec
import psutil
from filelock import FileLock

from cachepin.engine.cache.prefix_cache import PrefixCache
from cachepin.engine.cache.store import Store
from cachepin.engine.decoding.speculation import Speculation
from cachepin.engine.protocol import SAVING_SECONDS, EngineSettings, EngineState, Phase, Prefill, WorkerAnswer
from cachepin.engine.worker.crash_report import report_crashes
from cachepin.engine.worker.inbox import Accepted, Cancelled, EndOfOrders, Inbox, OrderReader
from cachepin.engine.worker.loading import LoadedModel, load
from cachepin.engine.worker.pipe import Pipe
from cachepin.engine.worker.scheduler import Scheduler
from cachepin.engine.worker.threads import Threads
from cachepin.errors import CachepinError

_SEND_SECONDS = 0.1
"""Events are collected for so long. Each sending wakes the service and the client, which take a core from the model."""
_STATE_SECONDS = 1.0
"""How often a busy worker reports its state."""


class Worker:
    def __init__(self, model: LoadedModel, settings: EngineSettings, pipe: Pipe) -> None:
        store = Store(Path(settings.cache_folder), model.identity, model.ram_bytes, settings.disk_bytes)
        ram_tokens = model.ram_bytes * model.context.window // max(model.needs.growing, 1)
        self._model = model
        self._pipe = pipe
        self._cache = PrefixCache(model.memory, store, model.vocabulary.spellings, ram_tokens)
        speculation = Speculation(repeats_after_a_miss=model.context.is_recurrent)
        self._scheduler = Scheduler(
            model.context, self._cache, settings.parallel, speculation if settings.speculates else None, model.projector
        )
        self._threads = Threads(model.context.threads)
        self._inbox = Inbox()
        self._orders: dict[int, Accepted] = {}
        """Those that are waiting or running, by their id."""
        self._state_sent = 0.0

    def run(self) -> None:
        reader = OrderReader(self._model, self._pipe, self._inbox)
        threading.Thread(target=reader.run, args=(sys.stdin.buffer,), daemon=True).start()
        self._model.context.warm_up()
        self._send_state()
        self._cache.restore_the_latest_system_prompt()
        while self._take_orders():
            self._model.context.use_threads(self._threads.count())
            self._scheduler.step()
            self._send_news()
        self._cache.persist(SAVING_SECONDS)

    def _take_orders(self) -> bool:
        """Empties the inbox, and waits there if there is no work. False when it is time to end."""
        while True:
            if not self._orders:
                self._send_state()
            elif self._inbox.empty():
                return True

            match self._inbox.get():
                case Accepted() as order:
                    if not self._orders:
                        self._threads.start_anew()
                    self._orders[order.id] = order
                    self._scheduler.waiting.append(order.job)
                case Cancelled(id=order_id):
                    self._cancel(order_id)
                case EndOfOrders():
                    return False

    def _cancel(self, order_id: int) -> None:
        order = self._orders.pop(order_id, None)
        if order:  # it may have finished in the meantime
            self._scheduler.end(order.job)

    def _send_news(self) -> None:
        now = time.monotonic()
        for order in list(self._orders.values()):
            if order.generation.done:
                self._pipe.send(WorkerAnswer(order.id, order.generation.reply.events.take(), done=True))
                del self._orders[order.id]
            elif order.streamed:
                self._stream_events(order, now)
        if now - self._state_sent > _STATE_SECONDS:
            self._send_state()

    def _stream_events(self, order: Accepted, now: float) -> None:
        reply = order.generation.reply
        is_collecting = order.job.writing and now - order.last_sent <= _SEND_SECONDS
        if is_collecting or not reply.events.pending:
            return
        self._pipe.send(WorkerAnswer(order.id, reply.events.take()))
        if order.job.writing:
            order.last_sent = now
        else:
            order.last_sent = now - _SEND_SECONDS  # so that the first token is sent at once

    def _send_state(self) -> None:
        self._state_sent = time.monotonic()
        state = EngineState(
            phase=Phase.READY,
            name=self._model.name,
            warnings=self._model.warnings,
            choices=self._model.choices,
            pid=os.getpid(),
            backend=self._model.backend,
            window=self._model.context.window,
            memory_bytes=psutil.Process().memory_info().rss,
            gpu_bytes=self._model.needs.gpu,
            cache_ram_bytes=self._cache.store.ram_bytes,
            cache_disk_bytes=self._cache.store.disk_bytes,
            streams=len(self._orders),
            prefill=self._prefill(),
            prefill_speed=self._scheduler.prefill_speed.tokens_per_second,
            decode_speed=self._scheduler.decode_speed.tokens_per_second,
        )
        self._pipe.send(WorkerAnswer(state=state))

    def _prefill(self) -> Prefill | None:
        jobs = [job for job in self._scheduler.running if not job.writing]
        if not jobs:
            return None
        read = sum(job.read or 0 for job in jobs)
        decoded = sum(job.position for job in jobs)
        size = sum(len(job.tokens) for job in jobs)
        return Prefill(done=decoded - read, total=size - read)


def run_worker() -> None:
    pipe = Pipe()
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=EngineSettings)
    with FileLock(f"{settings.cache_folder}.lock"):  # an earlier worker may still be saving
        try:
            worker = Worker(load(settings), settings, pipe)
        except (CachepinError, OSError) as error:
            state = EngineState(phase=Phase.FAILED, name=settings.model_name, problem=str(error))
            pipe.send(WorkerAnswer(state=state))
            return
        report_crashes(pipe)
        worker.run()
    os._exit(0)  # freeing the model piece by piece would only delay the next worker
