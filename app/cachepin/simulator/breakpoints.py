"""Anthropic's prompt cache: entries are written at markers, and found within 20 positions of one."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate

from cachepin.simulator.prompt import Json, Part, RefusalError, count_tokens, lifetime_of, parts_of

LOOKBACK = 20
MOST_MARKERS = 4
_MINIMUMS = ((r"opus-4-[56]|haiku-4", 4096), (r"opus-4-7", 2048), (r"sonnet-5-[56]|(opus|haiku|fable|mythos)-5", 512))


@dataclass
class BreakpointCache:
    strip_stamp: bool = True
    keyed_beta: Callable[[str], bool] = lambda token: token.startswith("fast-mode-")
    """Which beta tokens are part of the key, which the docs leave open."""
    _entries: dict[bytes, tuple[float, int]] = field(default_factory=dict)

    def look_up(self, body: Json, betas: list[str], now: float) -> tuple[Json, Callable[[], None]]:
        """The usage, and the step that makes this request's entries readable."""
        parts = _with_markers_checked(parts_of(body, strip_stamp=self.strip_stamp), body)
        keys, ends = self._keys(parts, body, betas), list(accumulate(count_tokens(len(part.text)) for part in parts))
        minimum = next((size for pattern, size in _MINIMUMS if re.search(pattern, body["model"])), 1024)
        markers = [index for index, part in enumerate(parts) if part.lifetime and ends[index] >= minimum]
        self._entries = {key: entry for key, entry in self._entries.items() if sum(entry) >= now}
        positions = _positions(parts)
        found = [
            index
            for index, key in enumerate(keys)
            if key in self._entries
            and any(index <= marker and positions[marker] - positions[index] < LOOKBACK for marker in markers)
        ]
        hit = max(found, default=-1)
        for key in keys[: hit + 1]:
            if key in self._entries:
                self._entries[key] = (now, self._entries[key][1])
        read = ends[hit] if found else 0
        hour = max([read, *(ends[marker] for marker in markers if parts[marker].lifetime == 3600)])
        cached = max([read, *(ends[marker] for marker in markers)])

        def write() -> None:
            self._entries |= {keys[marker]: (now, parts[marker].lifetime or 0) for marker in markers if marker > hit}

        return {
            "input_tokens": (ends[-1] if ends else 0) - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
            "cache_creation": {"ephemeral_5m_input_tokens": cached - hour, "ephemeral_1h_input_tokens": hour - read},
        }, write

    def _keys(self, parts: list[Part], body: Json, betas: list[str]) -> list[bytes]:
        from_system = [body.get("speed", "standard"), sorted(set(filter(self.keyed_beta, betas)))]
        from_messages = [
            body.get("tool_choice", {"type": "auto"}),
            body.get("thinking"),
            (body.get("output_config") or {}).get("effort", "high"),
            any("<:image>" in part.text or part.type == "image" for part in parts),
        ]
        salts = {"tools": [], "system": from_system, "messages": from_system + from_messages}
        digest, keys = hashlib.sha256(body["model"].encode()), []
        for part in parts:
            digest.update(json.dumps([salts[part.section], part.text], sort_keys=True).encode())
            keys.append(digest.digest())
        return keys


def _with_markers_checked(parts: list[Part], body: Json) -> list[Part]:
    count = sum(part.lifetime is not None for part in parts)
    if automatic := lifetime_of(body.get("cache_control")):
        last = max(index for index, part in enumerate(parts) if part.type != "thinking")
        if parts[last].lifetime not in (None, automatic):
            raise RefusalError("the top-level cache_control has another ttl than the last block")
        parts[last], count = replace(parts[last], lifetime=automatic), count + 1
    if count > MOST_MARKERS:
        raise RefusalError(f"at most {MOST_MARKERS} blocks may have cache_control, and {count} do")
    lifetimes = [part.lifetime for part in parts if part.lifetime]
    if lifetimes != sorted(lifetimes, reverse=True):
        raise RefusalError("a 1h cache_control must not come after a 5m one")
    return parts


def _positions(parts: list[Part]) -> list[int]:
    """A run of tool calls, or of tool results, is one position."""
    return list(
        accumulate(
            int(not (index and part.type in ("tool_use", "tool_result") and part.type == parts[index - 1].type))
            for index, part in enumerate(parts)
        )
    )
