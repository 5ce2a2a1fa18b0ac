"""What the service and the worker say to each other, as lines of JSON.

The service first sends the settings. Then it sends orders, each followed by its request's body.
The worker sends answers.
"""

from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

WORKER_FLAG = "--engine-worker"
Event = dict[str, Any]
"""One event of a Messages stream."""
SAVING_SECONDS = 15
"""How long a worker may take to save its cache when it ends."""


class EngineSettings(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    """The path of a GGUF file."""
    cache_folder: str
    context: int = 0
    """The window in tokens, or 0 for the largest that fits."""
    kv_type: str = "auto"
    gpu_layers: int = -1
    """-1 for as many as fit."""
    parallel: int = 4
    threads: int = 0
    """The most. 0 is one for each performance core."""
    chat_template: str = ""
    """The path of a Jinja file, to use in place of the model's own."""
    ram_bytes: int = 2**31
    disk_bytes: int = 2**34
    speculates: bool = True
    projector: str = "auto"
    """Or "off", or the path of a GGUF file."""
    keep_thinking: bool = True
    sampling: dict[str, float] = {}
    """Only what the user has set."""

    @property
    def model_name(self) -> str:
        return Path(self.model).stem


class OrderKind(StrEnum):
    MESSAGE = "message"
    COUNT = "count"
    CANCEL = "cancel"


class Order(msgspec.Struct):
    id: int
    """To cancel an order, its id is sent again."""
    action: OrderKind
    body_size: int = 0


class Phase(StrEnum):
    UNLOADED = "unloaded"
    LOADING = "loading"
    READY = "ready"
    FAILED = "failed"


class Prefill(NamedTuple):
    """In tokens."""

    done: int
    total: int


class EngineState(msgspec.Struct, frozen=True, kw_only=True):
    phase: Phase = Phase.UNLOADED
    name: str = ""
    problem: str | None = None
    """Why it failed. If it is ready: why the worker before this one crashed."""
    warnings: list[str] = []
    choices: list[str] = []
    """What was chosen to fit the machine, and why."""
    pid: int | None = None
    backend: str = ""
    window: int = 0
    memory_bytes: int = 0
    """The worker's resident memory, the cache in RAM included."""
    gpu_bytes: int = 0
    cache_ram_bytes: int = 0
    cache_disk_bytes: int = 0
    streams: int = 0
    prefill: Prefill | None = None
    """The progress of all prompts that are being read."""
    prefill_speed: float | None = None
    decode_speed: float | None = None


class Failure(NamedTuple):
    status: int
    message: str


class Crash(msgspec.Struct):
    """A worker's last words. They hold no prompt text."""

    cause: str
    frames: list[str] = []


class WorkerAnswer(msgspec.Struct, omit_defaults=True):
    """The worker's state, its crash, or an answer to the order `id`. An order's first one accepts or refuses it."""

    id: int = 0
    events: list[Event] = []
    failure: Failure | None = None
    tokens: int | None = None
    streamed: bool = False
    done: bool = False
    state: EngineState | None = None
    crash: Crash | None = None
