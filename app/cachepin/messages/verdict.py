"""The server's own word on why a request missed its cache."""

from typing import Any

_LONGEST = 40


def verdict_in(diagnostics: Any) -> str | None:
    """From a message's `diagnostics`, in whatever form they came. Such as "system_changed"."""
    reason = diagnostics.get("cache_miss_reason") if isinstance(diagnostics, dict) else None
    kind = reason.get("type") if isinstance(reason, dict) else None
    return kind[:_LONGEST] if isinstance(kind, str) else None
