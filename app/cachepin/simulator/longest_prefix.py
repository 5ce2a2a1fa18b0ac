"""The cache of a local server: the longest common prefix of the rendered prompt, with no expiry."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from cachepin.simulator.prompt import CHARACTERS_PER_TOKEN, Json, Part, count_tokens, parts_of


@dataclass
class PrefixCache:
    tools_first: bool = True
    hoist_system: bool = False
    """Move system messages from mid-conversation to the end of the system text."""
    _prompts: deque[str] = field(default_factory=lambda: deque(maxlen=256))

    def look_up(self, body: Json, betas: list[str], now: float) -> tuple[Json, Callable[[], None]]:
        parts = sorted(parts_of(body, strip_stamp=False), key=self._rank)
        prompt = "".join([body["model"], *(part.text for part in parts)])
        shared = max((_common_length(prompt, earlier) for earlier in self._prompts), default=0)
        total = count_tokens(len(prompt))
        # The last token is always evaluated, to get the first logits.
        read = min(shared // CHARACTERS_PER_TOKEN, total - 1)
        usage = {"input_tokens": 1, "cache_read_input_tokens": read, "cache_creation_input_tokens": total - read - 1}
        return usage, lambda: self._prompts.append(prompt)

    def _rank(self, part: Part) -> int:
        if part.section == "tools":
            return 0 if self.tools_first else 2
        return 1 if part.section == "system" or (self.hoist_system and part.role == "system") else 3


def _common_length(left: str, right: str) -> int:
    if left.startswith(right):
        return len(right)
    return bisect_left(range(1, len(left) + 1), True, key=lambda length: left[:length] != right[:length])
