"""Fingerprints from the rows in which newer clients record their requests."""

from typing import NamedTuple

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


class Request(NamedTuple):
    started: float | None
    messages: bytes | None
    prefix: Fingerprint | None


class RequestLog:
    def __init__(self) -> None:
        self.requests: dict[str | None, Request] = {}
        self._shapes: dict[str | None, Shape] = {}

    def take_shape(self, row: Row) -> None:
        if row.shape is not None:
            # The stamp is not recorded, but it is the first block of what is sent.
            system = as_blocks(row.shape.get("system"))
            self._shapes[row.shape_hash] = shape_of(row.shape.get("tools"), system, first_system=1, on_wire=False)

    def take_request(self, row: Row, positions: int) -> None:
        """A request whose base or shape is missing gives no fingerprint, never a wrong one."""
        messages, shape, prefix = self._messages(row), self._shapes.get(row.shape_hash), None
        if messages is not None and shape is not None and row.params is not None:
            betas = {"betas": beta_set(map(str, as_blocks(row.params.get("betas"))))}
            parameters = parameters_of(row.params) | betas
            prefix = Fingerprint(shape=shape, parameters=parameters, messages=messages, positions=positions)
        self.requests[row.id] = Request(row.timestamp.timestamp() if row.timestamp else None, messages, prefix)
        if len(self.requests) > _REMEMBERED:
            del self.requests[next(iter(self.requests))]

    def _messages(self, row: Row) -> bytes | None:
        base = self.requests.get(row.base)
        kept = ((base and base.messages) or b"")[: row.keep * MESSAGE_BYTES]
        try:
            tail = b"".join(bytes.fromhex(digest[: CONTENT_BYTES * 2]) + NO_ORDER for digest in row.tail or ())
        except ValueError:
            return None
        whole = row.tail is not None and len(kept + tail) == (row.keep + len(row.tail)) * MESSAGE_BYTES
        return kept + tail if whole else None
