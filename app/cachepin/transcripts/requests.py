"""Fingerprints from the rows in which newer clients record their requests."""

from itertools import islice

import msgspec
import xxhash

from cachepin.messages.body import decode
from cachepin.messages.content import as_blocks
from cachepin.messages.fingerprint import (
    CONTENT_BYTES,
    MESSAGE_BYTES,
    NO_ORDER,
    Fingerprint,
    Shape,
    beta_set,
    is_new_position,
    parameters_of,
    shape_of,
)
from cachepin.transcripts.rows import ContentBlock, Message, Row

_REMEMBERED = 256
"""Requests. A later one builds on the one before it, or after a rewind on one not far back."""


class Request(msgspec.Struct, array_like=True, gc=False):
    started: float | None
    messages: bytes | None
    shape_hash: str | None
    parameters: dict[str, str] | None
    positions: int
    system_messages: int
    has_thinking: bool


class RequestLog(msgspec.Struct):
    requests: dict[str, Request] = {}
    shapes: dict[str, Shape] = {}
    system_messages: set[str] = set()
    """Their hashes."""
    positions: int = 0
    last_block_type: str | None = None
    has_thinking: bool = False
    last_params: bytes = b""
    last_parameters: dict[str, str] | None = None

    def find(self, request_id: str | None) -> Request | None:
        return self.requests.get(request_id) if request_id else None

    def take(self, row: Row) -> None:
        if row.type == "api-request":
            self._take_request(row)
        elif row.type == "api-request-shape":
            self._take_shape(row)
        elif row.hash and row.message and row.message.role == "system":
            self.system_messages.add(row.hash)

    def count_blocks(self, message: Message) -> list[ContentBlock]:
        """Counts the positions that a breakpoint has to look back over, and gives the blocks."""
        if not isinstance(message.content, list):
            self.positions += 1
            self.last_block_type = None
            return []
        blocks = []
        for block in message.content:
            if not isinstance(block, ContentBlock):
                continue
            blocks.append(block)
            if is_new_position(block.type, self.last_block_type):
                self.positions += 1
            if block.type == "thinking":
                self.has_thinking = True
            self.last_block_type = block.type
        return blocks

    def forget_old_requests(self) -> None:
        surplus = max(0, len(self.requests) - _REMEMBERED)
        for request_id in list(islice(self.requests, surplus)):
            del self.requests[request_id]

    def _take_shape(self, row: Row) -> None:
        if row.shape is None or row.shape_hash is None:
            return
        # The stamp is not recorded, but it is the first block of what is sent.
        system = as_blocks(row.shape.get("system"))
        self.shapes[row.shape_hash] = shape_of(row.shape.get("tools"), system, first_system=1, on_wire=False)

    def _take_request(self, row: Row) -> None:
        if row.id is None:
            return
        base = self.find(row.base)
        system_messages = base.system_messages if base else 0
        system_messages += len(self.system_messages.intersection(row.tail or ()))
        self.requests[row.id] = Request(
            started=row.time,
            messages=_messages(row, base),
            shape_hash=row.shape_hash,
            parameters=self._parameters(bytes(row.params)),
            positions=self.positions,
            system_messages=system_messages,
            has_thinking=self.has_thinking,
        )

    def _parameters(self, raw: bytes) -> dict[str, str] | None:
        """Nearly every request has those of the one before."""
        digest = xxhash.xxh3_64_digest(raw)
        if digest != self.last_params:
            self.last_params = digest
            self.last_parameters = None
            params = decode(raw)
            if isinstance(params, dict):
                betas = beta_set(map(str, as_blocks(params.get("betas"))))
                self.last_parameters = parameters_of(params) | {"betas": betas}
        return self.last_parameters

    def fingerprint(self, request: Request) -> Fingerprint | None:
        """A request whose base or shape is missing gives no fingerprint, never a wrong one."""
        shape = self.shapes.get(request.shape_hash or "")
        if shape is None or request.messages is None or request.parameters is None:
            return None
        return Fingerprint(
            shape=shape,
            parameters=request.parameters,
            messages=request.messages,
            positions=request.positions,
            system_messages=request.system_messages,
            has_thinking=request.has_thinking,
        )


def _messages(row: Row, base: Request | None) -> bytes | None:
    if row.tail is None:
        return None
    kept = b""
    if base is not None and base.messages is not None:
        kept = base.messages[: row.keep * MESSAGE_BYTES]
    try:
        tail = b"".join([bytes.fromhex(digest[: CONTENT_BYTES * 2]) + NO_ORDER for digest in row.tail])
    except ValueError:
        return None
    is_whole = len(kept) + len(tail) == (row.keep + len(row.tail)) * MESSAGE_BYTES
    return kept + tail if is_whole else None
