"""A request as a cache sees it."""

import json
import math
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

Json = dict[str, Any]
CHARACTERS_PER_TOKEN = 4
FIVE_MINUTES = 300
ONE_HOUR = 3600
_STAMP_START = "x-anthropic-billing-header:"
_MODELS_THAT_DROP_OLD_THINKING = re.compile(r"haiku-[34]|claude-3|sonnet-4(-[05]\b|-\d{8})|opus-4(-[01]\b|-\d{8})")


class RefusalError(Exception):
    """The API would answer 400."""


class Section(Enum):
    TOOLS = auto()
    SYSTEM = auto()
    MESSAGES = auto()


@dataclass(frozen=True)
class Part:
    """One tool, or one block of the system prompt or of a message."""

    section: Section
    role: str
    type: str
    text: str
    lifetime: int | None
    """In seconds, if the part carries a cache marker."""


def parts_of(body: Json, *, strip_stamp: bool) -> list[Part]:
    return _tool_parts(body) + _system_parts(body, strip_stamp) + _message_parts(body)


def lifetime_of(marker: Json | None) -> int | None:
    if not marker:
        return None
    if marker.get("ttl") == "1h":
        return ONE_HOUR
    return FIVE_MINUTES


def count_tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def _tool_parts(body: Json) -> list[Part]:
    tools = body.get("tools") or []
    return [_part(Section.TOOLS, "", tool) for tool in tools if not tool.get("defer_loading")]


def _system_parts(body: Json, strip_stamp: bool) -> list[Part]:
    blocks = _blocks(body.get("system"))
    if strip_stamp and blocks and blocks[0].get("text", "").startswith(_STAMP_START):
        blocks = blocks[1:]
    return [_part(Section.SYSTEM, "system", block) for block in blocks]


def _message_parts(body: Json) -> list[Part]:
    messages = body["messages"]
    thinking_kept_from = 0
    if _MODELS_THAT_DROP_OLD_THINKING.search(body["model"]):
        thinking_kept_from = _last_typed_message(messages)

    parts = []
    for index, message in enumerate(messages):
        for block in _blocks(message["content"]):
            if block["type"] == "thinking" and index < thinking_kept_from:
                continue
            parts.append(_part(Section.MESSAGES, message["role"], block))
    return parts


def _last_typed_message(messages: list[Json]) -> int:
    """The index of the last user message that holds no tool result."""
    last = 0
    for index, message in enumerate(messages):
        if message["role"] != "user":
            continue
        if all(block["type"] != "tool_result" for block in _blocks(message["content"])):
            last = index
    return last


def _blocks(content: str | list[Json] | None) -> list[Json]:
    if not content:
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content


def _part(section: Section, role: str, block: Json) -> Part:
    kind = block.get("type", "tool")
    lifetime = lifetime_of(block.get("cache_control"))
    is_empty_text = kind == "text" and not block["text"]
    if lifetime and (kind == "thinking" or is_empty_text):
        raise RefusalError("cache_control cannot be set on thinking or empty text blocks")

    if kind == "text":
        text = block["text"]
    elif kind == "tool_result":
        text = _tool_result_text(section, block)
    else:
        text = _block_as_json(block)
    return Part(section, role, kind, f"<{role}:{kind}>{text}", lifetime)


def _tool_result_text(section: Section, block: Json) -> str:
    text = str(block["tool_use_id"])
    if block.get("is_error"):
        text += " failed"
    for inner in _blocks(block.get("content")):
        text += _part(section, "", inner).text
    return text


def _block_as_json(block: Json) -> str:
    """The order of a block's own keys makes no difference. The order inside an input or a schema does."""
    fields = [(name, value) for name, value in block.items() if name != "cache_control"]
    return json.dumps(sorted(fields), ensure_ascii=False)
