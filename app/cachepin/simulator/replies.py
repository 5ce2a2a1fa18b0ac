"""The blocks of a reply, and a whole reply as a stream of events."""

import json
import secrets
from collections.abc import Iterator

from cachepin.simulator.prompt import Json


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def say(text: str) -> Json:
    return {"type": "text", "text": text}


def think(text: str) -> Json:
    return {"type": "thinking", "thinking": text, "signature": "simulated"}


def use_tool(name: str, /, **arguments: object) -> Json:
    return {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": arguments}


def stream_events(message: Json) -> Iterator[Json]:
    opening_usage = message["usage"] | {"output_tokens": 1}
    opening: Json = message | {"content": [], "stop_reason": None, "usage": opening_usage}
    yield {"type": "message_start", "message": opening}

    for index, block in enumerate(message["content"]):
        yield from _block_events(index, block)

    closing_usage = dict(message["usage"])
    closing_usage.pop("cache_creation", None)
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": closing_usage}
    yield {"type": "message_stop"}


def _block_events(index: int, block: Json) -> Iterator[Json]:
    """The block starts empty, and one delta fills each of its fields."""
    empty = dict(block)
    deltas = []
    if block["type"] == "tool_use":
        empty["input"] = {}
        deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
    else:
        for name, value in block.items():
            if name != "type":
                empty[name] = ""
                deltas.append({"type": f"{name}_delta", name: value})

    yield {"type": "content_block_start", "index": index, "content_block": empty}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
