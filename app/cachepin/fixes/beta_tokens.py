"""Which beta tokens must never be held against the client's wish."""

from collections.abc import Iterator
from typing import Any

from cachepin.messages.content import as_blocks

# Login, billing, the context window and permission modes.
_GOVERNING = (
    "oauth-",
    "claude-code-",
    "fast-mode-",
    "extended-cache-ttl-",
    "advisor-tool-",
    "server-side-fallback-",
    "fallback-credit-",
    "context-1m-",
    "afk-mode-",
    "dangerous-tool-use-",
)

# A token's stem, and the starts of the features (as `features` spells them) that need it.
_PAIRED = {
    "context-management-": ("context_management",),
    "compact-": ("edit:compact_", "compaction", "block:compaction"),
    "prompt-caching-scope-": ("cache_control.scope",),
    "effort-": ("output_config.effort", "message.output_config"),
    "structured-outputs-": ("output_config.format", "output_format", "tool.strict"),
    "advanced-tool-use-": ("tool.defer_loading", "block:tool_reference"),
    "tool-search-tool-": ("tool.defer_loading", "block:tool_reference"),
    "task-budgets-": ("output_config.task_budget",),
    "mcp-client-": ("mcp_servers", "tool:mcp_toolset"),
    "computer-use-": ("tool:computer_",),
    "thinking-binding-controls-": ("thinking.block_binding",),
    "thinking-display-updates-": ("display:updates",),
    "thinking-display-titles-": ("display:titles",),
    "mid-conversation-tool-changes-": ("block:tool_addition", "block:tool_removal"),
    "inline-tools-": ("block:tool_addition",),
    "mid-conversation-output-config-": ("message.output_config",),
    "per-turn-control-": ("message.output_config",),
    "mid-conversation-system-clear-at-": ("message.clear_at", "block.clear_at"),
    "mid-conversation-system-2": ("role:system",),
    "message-threads-": ("thread",),
    "resumption-": ("resumption",),
}


def tokens_of(header: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, header.split(",")))))


def follows_client(token: str, body_features: set[str]) -> bool:
    if token.startswith(_GOVERNING):
        return True
    for stem, needed_by in _PAIRED.items():
        if token.startswith(stem) and any(feature.startswith(needed_by) for feature in body_features):
            return True
    return False


def features(body: dict[str, Any]) -> Iterator[str]:
    for name, value in body.items():
        yield name
        if isinstance(value, dict):
            yield from (f"{name}.{key}" for key in value)
    yield f"display:{(body.get('thinking') or {}).get('display')}"
    yield from (f"edit:{edit.get('type')}" for edit in (body.get("context_management") or {}).get("edits", ()))
    yield from _part_features("tool", body.get("tools"))
    yield from _part_features("block", body.get("system"))
    for message in body["messages"]:
        yield f"role:{message.get('role')}"
        yield from (f"message.{key}" for key in message)
        yield from _part_features("block", message.get("content"))


def _part_features(noun: str, parts: Any) -> Iterator[str]:
    for part in as_blocks(parts):
        yield f"{noun}:{part.get('type')}"
        yield from (f"{noun}.{key}" for key in part)
        yield from (f"cache_control.{key}" for key in part.get("cache_control") or ())
        if part.get("type") == "tool_result":
            yield from _part_features(noun, part.get("content"))
