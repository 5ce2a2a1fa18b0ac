"""The cache of a local server: the longest common prefix of the rendered prompt, with no expiry."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from cachepin.simulator.prompt import CHARACTERS_PER_TOKEN, Json, Section, count_tokens, parts_of

_PROMPTS_KEPT = 256


@dataclass
class PrefixCache:
    tools_first: bool = True
    hoist_system: bool = False
    """Move system messages from mid-conversation to the end of the system text."""
    _prompts: deque[str] = field(default_factory=lambda: deque(maxlen=_PROMPTS_KEPT))

    def look_up(self, body: Json, betas: list[str], now: float) -> tuple[Json, Callable[[], None]]:
        """Gives the usage, and a function that makes this request's prompt readable."""
        prompt = self._render(body)
        shared = max((_common_length(prompt, earlier) for earlier in self._prompts), default=0)
        total = count_tokens(prompt)
        # The last token is always evaluated, to get the first logits.
        read = min(shared // CHARACTERS_PER_TOKEN, total - 1)
        usage = {
            "input_tokens": 1,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": total - read - 1,
        }
        return usage, lambda: self._prompts.append(prompt)

    def _render(self, body: Json) -> str:
        tools = []
        system = []
        messages = []
        for part in parts_of(body, strip_stamp=False):
            hoisted = self.hoist_system and part.role == "system"
            if part.section is Section.TOOLS:
                tools.append(part.text)
            elif part.section is Section.SYSTEM or hoisted:
                system.append(part.text)
            else:
                messages.append(part.text)
        opening = tools + system if self.tools_first else system + tools
        return "".join([body["model"], *opening, *messages])


def _common_length(left: str, right: str) -> int:
    """A binary search, because comparing long prompts a character at a time is slow in Python."""
    if left.startswith(right):
        return len(right)
    at_least = 0
    at_most = len(left)
    while at_least < at_most:
        middle = (at_least + at_most + 1) // 2
        if left[:middle] == right[:middle]:
            at_least = middle
        else:
            at_most = middle - 1
    return at_least
