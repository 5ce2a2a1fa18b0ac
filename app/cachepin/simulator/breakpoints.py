"""Anthropic's prompt cache: entries are written at markers, and found within 20 positions of one."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from cachepin.simulator.prompt import ONE_HOUR, Json, Part, RefusalError, Section, count_tokens, lifetime_of, parts_of

LOOKBACK = 20
MOST_MARKERS = 4

# A shorter prefix is not cached. The first pattern that matches the model's name applies.
_MINIMUM_TOKENS = {
    r"opus-4-[56]|haiku-4": 4096,
    r"opus-4-7": 2048,
    r"sonnet-5-[56]|(opus|haiku|fable|mythos)-5": 512,
}
_USUAL_MINIMUM_TOKENS = 1024


@dataclass(frozen=True)
class _Prefix:
    """A request up to the end of one of its parts."""

    key: bytes
    tokens: int
    position: int
    lifetime: int | None


@dataclass
class _Entry:
    last_used: float
    lifetime: int

    def is_alive(self, now: float) -> bool:
        return now <= self.last_used + self.lifetime


def _is_fast_mode(beta: str) -> bool:
    return beta.startswith("fast-mode-")


@dataclass
class BreakpointCache:
    strip_stamp: bool = True
    keyed_beta: Callable[[str], bool] = _is_fast_mode
    """Whether a beta token is part of the cache key. Anthropic's docs do not say which are."""
    _entries: dict[bytes, _Entry] = field(default_factory=dict)

    def look_up(self, body: Json, betas: list[str], now: float) -> tuple[Json, Callable[[], None]]:
        """Gives the usage, and a function that makes this request's new entries readable."""
        prefixes = self._prefixes(body, betas)
        minimum = _minimum_tokens(body["model"])
        marked = [prefix for prefix in prefixes if prefix.lifetime and prefix.tokens >= minimum]

        self._drop_expired(now)
        read = self._longest_cached(prefixes, marked)
        for prefix in prefixes:
            if prefix.tokens <= read and prefix.key in self._entries:
                self._entries[prefix.key].last_used = now

        def write() -> None:
            for prefix in marked:
                if prefix.lifetime and prefix.tokens > read:
                    self._entries[prefix.key] = _Entry(now, prefix.lifetime)

        total = prefixes[-1].tokens if prefixes else 0
        return _usage(total, read, marked), write

    def _drop_expired(self, now: float) -> None:
        self._entries = {key: entry for key, entry in self._entries.items() if entry.is_alive(now)}

    def _longest_cached(self, prefixes: list[_Prefix], marked: list[_Prefix]) -> int:
        """In tokens."""
        for prefix in reversed(prefixes):
            if prefix.key in self._entries and any(_looks_back_to(marker, prefix) for marker in marked):
                return prefix.tokens
        return 0

    def _prefixes(self, body: Json, betas: list[str]) -> list[_Prefix]:
        parts = _with_markers_checked(parts_of(body, strip_stamp=self.strip_stamp), body)
        settings = self._keyed_settings(parts, body, betas)
        digest = hashlib.sha256(body["model"].encode())
        prefixes = []
        tokens = 0
        position = 0
        previous_type = None
        for part in parts:
            digest.update(json.dumps([settings[part.section], part.text], sort_keys=True).encode())
            tokens += count_tokens(part.text)
            # A run of tool calls, or of tool results, is one position.
            continues_a_run = part.type in ("tool_use", "tool_result") and part.type == previous_type
            if not continues_a_run:
                position += 1
            previous_type = part.type
            prefixes.append(_Prefix(digest.digest(), tokens, position, part.lifetime))
        return prefixes

    def _keyed_settings(self, parts: list[Part], body: Json, betas: list[str]) -> dict[Section, list[object]]:
        """For each section, the settings whose change makes it be rebuilt."""
        speed = body.get("speed", "standard")
        keyed_betas = sorted({beta for beta in betas if self.keyed_beta(beta)})
        tool_choice = body.get("tool_choice", {"type": "auto"})
        output_config = body.get("output_config") or {}
        effort = output_config.get("effort", "high")
        has_image = any(_holds_an_image(part) for part in parts)
        return {
            Section.TOOLS: [],
            Section.SYSTEM: [speed, keyed_betas],
            Section.MESSAGES: [speed, keyed_betas, tool_choice, body.get("thinking"), effort, has_image],
        }


def _holds_an_image(part: Part) -> bool:
    in_a_tool_result = "<:image>" in part.text
    return part.type == "image" or in_a_tool_result


def _minimum_tokens(model: str) -> int:
    for pattern, minimum in _MINIMUM_TOKENS.items():
        if re.search(pattern, model):
            return minimum
    return _USUAL_MINIMUM_TOKENS


def _looks_back_to(marker: _Prefix, prefix: _Prefix) -> bool:
    return prefix.tokens <= marker.tokens and marker.position - prefix.position < LOOKBACK


def _usage(total: int, read: int, marked: list[_Prefix]) -> Json:
    """A prompt is billed in four stretches, in this order: read, written for an hour, for five minutes, uncached."""
    end_of_hour = read
    end_of_cached = read
    for prefix in marked:
        end_of_cached = max(end_of_cached, prefix.tokens)
        if prefix.lifetime == ONE_HOUR:
            end_of_hour = max(end_of_hour, prefix.tokens)
    return {
        "input_tokens": total - end_of_cached,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": end_of_cached - read,
        "cache_creation": {
            "ephemeral_5m_input_tokens": end_of_cached - end_of_hour,
            "ephemeral_1h_input_tokens": end_of_hour - read,
        },
    }


def _with_markers_checked(parts: list[Part], body: Json) -> list[Part]:
    """Moves a top-level marker to the last block, and refuses what the API would."""
    count = len([part for part in parts if part.lifetime])
    top_level_lifetime = lifetime_of(body.get("cache_control"))
    if top_level_lifetime:
        last = max(index for index, part in enumerate(parts) if part.type != "thinking")
        if parts[last].lifetime not in (None, top_level_lifetime):
            raise RefusalError("the top-level cache_control has another ttl than the last block")
        parts[last] = replace(parts[last], lifetime=top_level_lifetime)
        count += 1
    if count > MOST_MARKERS:
        raise RefusalError(f"at most {MOST_MARKERS} blocks may have cache_control, and {count} do")

    lifetimes = [part.lifetime for part in parts if part.lifetime]
    if lifetimes != sorted(lifetimes, reverse=True):
        raise RefusalError("a 1h cache_control must not come after a 5m one")
    return parts
