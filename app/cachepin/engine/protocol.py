"""What the service and the worker say to each other: a line of JSON each, and after an order its request body."""

from typing import Any, Literal

import msgspec

from cachepin.messages.upstream import Upstream

WORKER_FLAG = "--engine-worker"
ENGINE = Upstream("http://local-model", "engine")
Event = dict[str, Any]
"""One event of a Messages stream."""


class EngineSettings(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    cache_folder: str
    context: int = 0
    kv_type: str = "f16"
    gpu_layers: int = -1
    parallel: int = 4
    ram_bytes: int = 2**31
    disk_bytes: int = 2**34


class Order(msgspec.Struct):
    id: int
    action: Literal["message", "count", "cancel"]
    size: int = 0


class EngineState(msgspec.Struct, frozen=True, kw_only=True):
    phase: Literal["unloaded", "loading", "ready", "failed"] = "unloaded"
    name: str = ""
    problem: str | None = None
    warnings: list[str] = []
    pid: int | None = None
    backend: str = ""
    window: int = 0
    memory_bytes: int = 0
    """The worker's resident memory, the cache in RAM included."""
    gpu_bytes: int = 0
    cache_ram_bytes: int = 0
    cache_disk_bytes: int = 0
    streams: int = 0
    prefill: tuple[int, int] | None = None
    """Tokens done, and in all."""
    prefill_speed: float | None = None
    decode_speed: float | None = None


class Answer(msgspec.Struct, omit_defaults=True):
    """To an order, or with a state to none. An order's first answer tells whether it was accepted."""

    id: int = 0
    events: list[Event] = []
    error: tuple[int, str] | None = None
    tokens: int | None = None
    streamed: bool = False
    done: bool = False
    state: EngineState | None = None
