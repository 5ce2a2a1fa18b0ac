"""Fingerprints from the rows in which newer clients record their requests."""

import msgspec

from cachepin.messages.content import as_blocks
from cachepin.messages.fingerprint import (
    CONTENT_BYTES,
    MESSAGE_BYTES,
    NO_ORDER,
    Fingerprint,
    Shape,
    beta_set,
    parameters_of,
    shape_of,
)
from cachepin.transcripts.rows import Row

_REMEMBERED = 256
"""Requests. A later one builds on the one before it, or after a rewind on one not far back."""


class Request(msgspec.Struct, array_like=True, gc=False):
    started: float | None
    messages: bytes | None
    shape_hash: str | None
    parameters: dict[str, str] | None
    positions: int


class RequestLog(msgspec.Struct):
    requests: dict[str, Request] = {}
    shapes: dict[str, Shape] = {}

    def take_shape(self, row: Row) -> None:
        if row.shape is None or row.shape_hash is None:
            return
        # The stamp is not recorded, but it is the first block of what is sent.
        system = as_blocks(row.shape.get("system"))
        self.shapes[row.shape_hash] = shape_of(row.shape.get("tools"), system, first_system=1, on_wire=False)

    def take_request(self, row: Row, positions: int) -> None:
        if row.id is None:
            return
        parameters = None
        if row.params is not None:
            parameters = parameters_of(row.params)
            parameters["betas"] = beta_set(map(str, as_blocks(row.params.get("betas"))))
        self.requests[row.id] = Request(row.time, self._messages(row), row.shape_hash, parameters, positions)
        if len(self.requests) > _REMEMBERED:
            del self.requests[next(iter(self.requests))]

    def fingerprint(self, request: Request) -> Fingerprint | None:
        """A request whose base or shape is missing gives no fingerprint, never a wrong one."""
        shape = self.shapes.get(request.shape_hash or "")
        if shape is None or request.messages is None or request.parameters is None:
            return None
        return Fingerprint(
            shape=shape, parameters=request.parameters, messages=request.messages, positions=request.positions
        )

    def _messages(self, row: Row) -> bytes | None:
        if row.tail is None:
            return None
        base = self.requests.get(row.base or "")
        kept = b""
        if base is not None and base.messages is not None:
            kept = base.messages[: row.keep * MESSAGE_BYTES]
        try:
            tail = b"".join(bytes.fromhex(digest[: CONTENT_BYTES * 2]) + NO_ORDER for digest in row.tail)
        except ValueError:
            return None
        is_whole = len(kept) + len(tail) == (row.keep + len(row.tail)) * MESSAGE_BYTES
        return kept + tail if is_whole else None
