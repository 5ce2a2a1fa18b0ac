"""Content with the differences that no cache sees taken out: markers, and string against list form."""

from typing import Any

from cachepin.messages.stamp import split_stamp


def as_blocks(content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def unmarked(block: Any) -> Any:
    """A tool's input or schema may have a key called cache_control of its own, so only blocks lose theirs."""
    if not isinstance(block, dict):
        return block
    plain = {name: value for name, value in block.items() if name != "cache_control"}
    if plain.get("type") == "tool_result" and isinstance(plain.get("content"), list):
        plain["content"] = [unmarked(inner) for inner in plain["content"]]
    return plain


def plain_message(message: Any) -> Any:
    if not isinstance(message, dict):
        return message
    return message | {"content": [unmarked(block) for block in as_blocks(message.get("content"))]}


def split_system(system: Any) -> tuple[dict[str, str] | None, list[Any]]:
    """The stamp's fields, and the system blocks without it. A block that held only the stamp is gone."""
    blocks = as_blocks(system)
    if not blocks or not isinstance(blocks[0], dict):
        return None, blocks
    stamp, rest = split_stamp(str(blocks[0].get("text")))
    if stamp is None:
        return None, blocks
    if not rest.strip():
        return stamp, blocks[1:]
    return stamp, [blocks[0] | {"text": rest}, *blocks[1:]]
