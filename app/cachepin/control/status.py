"""What the service tells about itself."""

from enum import StrEnum
from typing import Any

import msgspec

from cachepin.engine.protocol import EngineState
from cachepin.servers.server import Answers


class Address(msgspec.Struct, frozen=True):
    """The owner-only file through which our other processes find the service."""

    pid: int
    port: int
    token: str
    arguments: list[str] = []
    """The flags of `serve`, for a restart."""
    keeper: int = 0
    """The process that starts the service again if it dies; 0 for one in the foreground."""
    socket: str | None = None
    """For the companion, whose requests to a port would go through a company's proxy."""
    release: str = ""
    """Empty before 0.3."""
    version: int = 1


class Health(msgspec.Struct, frozen=True):
    """What the service tells to any program."""

    version: str
    pid: int
    home: str
    proof: str | None = None
    """The answer to a challenge. Releases before 0.3 give none."""


class StopWhen(StrEnum):
    NOW = "now"
    IDLE = "idle"
    """Once no stream is open."""
    DRAINED = "drained"
    """Once nothing needs the service any more."""


class Status(msgspec.Struct, frozen=True, kw_only=True):
    version: str
    pid: int
    port: int
    revision: int = 0
    """Grows with every change to this status or to the ledger."""
    options: dict[str, Any] = {}
    bare_kind: Answers | None = None
    """Of the upstream or model that `serve` was given."""
    importing: float | None = None
    """How far a long import of transcripts has come, from 0 to 1."""
    has_caught_up: bool = True
    """With the transcripts that were there when it started."""
    engine: EngineState = EngineState()
    streams: int = 0
    sessions: list[str] = []
    """Those with a call in flight, or in the last five minutes."""
    faults: list[str] = []
    notices: list[str] = []
