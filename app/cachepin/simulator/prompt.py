"""A request as a cache sees it."""

import json
import re
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
CHARACTERS_PER_TOKEN = 4
_DROPS_OLD_THINKING = re.compile(r"haiku-[34]|claude-3|sonnet-4(-[05]\b|-\d{8})|opus-4(-[01]\b|-\d{8})")


class RefusalError(Exception):
    """The API would answer 400."""


@dataclass(frozen=True)
class Part:
    section: str
    """ "tools", "system" or "messages"."""
    role: str
    type: str
    text: str
    lifetime: int | None
    """Seconds, where the part carries a cache marker."""


def parts_of(body: Json, *, strip_stamp: bool) -> list[Part]:
    system = _blocks(body.get("system"))
    if strip_stamp and system and system[0].get("text", "").startswith("x-anthropic-billing-header:"):
        system = system[1:]
    parts = [_part("tools", "", tool) for tool in body.get("tools") or [] if not tool.get("defer_loading")]
    parts += [_part("system", "system", block) for block in system]
    thinking_from = _last_plain_user_turn(body["messages"]) if _DROPS_OLD_THINKING.search(body["model"]) else 0
    for index, message in enumerate(body["messages"]):
        for block in _blocks(message["content"]):
            if block["type"] != "thinking" or index >= thinking_from:
                parts.append(_part("messages", message["role"], block))
    return parts


def lifetime_of(marker: Json | None) -> int | None:
    return None if not marker else 3600 if marker.get("ttl") == "1h" else 300


def count_tokens(characters: int) -> int:
    return -(-characters // CHARACTERS_PER_TOKEN)


def _blocks(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def _last_plain_user_turn(messages: list[Json]) -> int:
    plain = (
        index
        for index, message in enumerate(messages)
        if message["role"] == "user" and all(block["type"] != "tool_result" for block in _blocks(message["content"]))
    )
    return max(plain, default=0)


def _part(section: str, role: str, block: Json) -> Part:
    kind, lifetime = block.get("type", "tool"), lifetime_of(block.get("cache_control"))
    if lifetime and (kind == "thinking" or (kind == "text" and not block["text"])):
        raise RefusalError("cache_control cannot be set on thinking or empty text blocks")
    if kind == "text":
        text = block["text"]
    elif kind == "tool_result":
        inner = "".join(_part(section, "", inner).text for inner in _blocks(block.get("content")))
        text = f"{block['tool_use_id']}{' failed' if block.get('is_error') else ''}{inner}"
    else:  # a block's own keys are parsed, but the order inside an input or a schema reaches the model
        text = json.dumps(sorted(item for item in block.items() if item[0] != "cache_control"), ensure_ascii=False)
    return Part(section, role, kind, f"<{role}:{kind}>{text}", lifetime)
