"""The events of a Messages stream: writing them, and putting them together again as one message."""

import json
import secrets
from enum import StrEnum
from typing import Any

from cachepin.engine.protocol import Event
from cachepin.engine.tool_calls.notation import is_valid

SIGNATURE = "local"
"""Clients expect thinking to be signed. Nothing checks ours."""


class BlockType(StrEnum):
    TEXT = "text"
    THINKING = "thinking"
    TOOL_USE = "tool_use"


_DELTAS = {
    BlockType.TEXT: ("text_delta", "text"),
    BlockType.THINKING: ("thinking_delta", "thinking"),
    BlockType.TOOL_USE: ("input_json_delta", "partial_json"),
}


class StopReason(StrEnum):
    END_TURN = "end_turn"
    MAX_TOKENS = "max_tokens"
    STOP_SEQUENCE = "stop_sequence"
    TOOL_USE = "tool_use"


class EventWriter:
    """Opens and closes content blocks as needed. Events wait in `pending` until they are taken."""

    def __init__(self, model: str) -> None:
        self.pending: list[Event] = []
        self.open_block: BlockType | None = None
        self._model = model
        self._block_index = 0
        self._read = 0
        self._prefilled = 0

    def take(self) -> list[Event]:
        events = self.pending
        self.pending = []
        return events

    def start_message(self, read: int, prefilled: int) -> None:
        self._read = read
        self._prefilled = prefilled
        message: dict[str, Any] = {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": self._usage(output_tokens=0),
        }
        self.pending.append({"type": "message_start", "message": message})

    def write(self, block_type: BlockType, text: str) -> None:
        """Adds text, thinking, or more arguments to the call that has been started."""
        kind, field = _DELTAS[block_type]
        if self.open_block is not block_type:
            block = {field: ""}
            if block_type is BlockType.THINKING:
                block["signature"] = ""
            self._start_block(block_type, block)

        if self.pending and self.pending[-1]["type"] == "content_block_delta":
            self.pending[-1]["delta"][field] += text  # one longer event costs the client less than many
        else:
            self._add_delta({"type": kind, field: text})

    def start_call(self, name: str, end_of_id: str) -> None:
        self._start_block(BlockType.TOOL_USE, {"id": _new_id("toolu") + end_of_id, "name": name, "input": {}})

    def end_message(self, reason: StopReason, stop_sequence: str | None, output_tokens: int) -> None:
        self.close_block()
        delta = {"stop_reason": reason.value, "stop_sequence": stop_sequence}
        self.pending.append({"type": "message_delta", "delta": delta, "usage": self._usage(output_tokens)})
        self.pending.append({"type": "message_stop"})

    def _usage(self, output_tokens: int) -> dict[str, int]:
        return {
            "input_tokens": 0,  # whatever is prefilled also enters the cache
            "cache_read_input_tokens": self._read,
            "cache_creation_input_tokens": self._prefilled,
            "output_tokens": output_tokens,
        }

    def _start_block(self, block_type: BlockType, fields: dict[str, Any]) -> None:
        self.close_block()
        self.open_block = block_type
        block = {"type": block_type.value, **fields}
        self.pending.append({"type": "content_block_start", "index": self._block_index, "content_block": block})

    def _add_delta(self, delta: dict[str, str]) -> None:
        self.pending.append({"type": "content_block_delta", "index": self._block_index, "delta": delta})

    def close_block(self) -> None:
        if self.open_block is None:
            return
        if self.open_block is BlockType.THINKING:
            self._add_delta({"type": "signature_delta", "signature": SIGNATURE})
        self.pending.append({"type": "content_block_stop", "index": self._block_index})
        self.open_block = None
        self._block_index += 1


def assemble(events: list[Event]) -> dict[str, Any]:
    """The whole message, from all that an EventWriter has written. A call that was cut off is left out."""
    message: dict[str, Any] = {}
    blocks: list[dict[str, Any]] = []
    for event in events:
        match event:
            case {"type": "message_start"}:
                message = {**event["message"], "content": blocks}
            case {"type": "content_block_start"}:
                blocks.append(dict(event["content_block"]))
            case {"type": "content_block_delta", "delta": {"partial_json": arguments}}:
                blocks[-1]["input"] = (blocks[-1]["input"] or "") + arguments
            case {"type": "content_block_delta", "delta": delta}:
                field = delta["type"].removesuffix("_delta")
                blocks[-1][field] += delta[field]
            case {"type": "message_delta"}:
                message.update(event["delta"])
                message["usage"] = event["usage"]
    for call in [block for block in blocks if block["type"] == BlockType.TOOL_USE]:
        if is_valid(call["input"]):
            call["input"] = json.loads(call["input"])
        else:
            blocks.remove(call)
    return message


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"
