"""Reads the service's orders and prepares their prompts, on a thread of its own, so that the model need not wait."""

import queue
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO

import msgspec

from cachepin.engine.decoding.generation import Generation
from cachepin.engine.decoding.speculation import Drafts
from cachepin.engine.protocol import Failure, Order, OrderKind, WorkerAnswer
from cachepin.engine.request import read_request
from cachepin.engine.worker.loading import LoadedModel
from cachepin.engine.worker.pipe import Pipe
from cachepin.engine.worker.scheduler import Job
from cachepin.messages.api_error import ApiError


@dataclass
class Accepted:
    """An order for a message, ready to run."""

    id: int
    job: Job
    generation: Generation
    streamed: bool
    last_sent: float = field(default_factory=time.monotonic)


@dataclass
class Cancelled:
    id: int


class EndOfOrders:
    """The service has closed the worker's input, or has died."""


Inbox = queue.SimpleQueue[Accepted | Cancelled | EndOfOrders]


class OrderReader:
    """Answers counts and refusals itself, and puts all else in the inbox of the model's thread."""

    def __init__(self, model: LoadedModel, pipe: Pipe, inbox: Inbox) -> None:
        self._model = model
        self._pipe = pipe
        self._inbox = inbox

    def run(self, source: BinaryIO) -> None:
        with suppress(OSError, ValueError):  # the service died in the middle of an order
            for line in source:
                order = msgspec.json.decode(line, type=Order)
                body = source.read(order.body_size)
                self._handle(order, body)
        self._inbox.put(EndOfOrders())

    def _handle(self, order: Order, body: bytes) -> None:
        try:
            match order.action:
                case OrderKind.MESSAGE:
                    self._accept(order, body)
                case OrderKind.COUNT:
                    self._count(order, body)
                case OrderKind.CANCEL:
                    self._inbox.put(Cancelled(order.id))
        except ApiError as error:
            self._refuse(order, Failure(error.status, str(error)))
        except Exception as error:  # content blocks are not validated, so a malformed one can raise anything
            message = f"The request has a block that the local model cannot read ({type(error).__name__})."
            self._refuse(order, Failure(400, message))

    def _accept(self, order: Order, body: bytes) -> None:
        request = read_request(body)
        prompt = self._model.prompter.prompt(request)
        size = prompt.size
        largest = self._model.context.window - 1
        if size > largest:
            # Exactly these words make Claude Code compact the conversation.
            raise ApiError(400, f"prompt is too long: {size} tokens > {largest} maximum")
        generation = Generation(self._model, request, prompt)
        job = Job(prompt, generation, drafts=Drafts(generation.hints))
        streamed = bool(request.stream)
        self._pipe.send(WorkerAnswer(order.id, streamed=streamed))
        self._inbox.put(Accepted(order.id, job, generation, streamed))

    def _count(self, order: Order, body: bytes) -> None:
        prompt = self._model.prompter.prompt(read_request(body))
        self._pipe.send(WorkerAnswer(order.id, tokens=prompt.size, done=True))

    def _refuse(self, order: Order, failure: Failure) -> None:
        self._pipe.send(WorkerAnswer(order.id, failure=failure, done=True))
