"""A call as diagnosis sees it, and what diagnosis finds."""

from functools import lru_cache
from typing import Any

import msgspec

from cachepin.diagnosis.causes import Cause, Detail, Evidence
from cachepin.messages.fingerprint import Fingerprint
from cachepin.messages.models import FIVE_MINUTES, cache_rules
from cachepin.servers.server import UNSEEN

BYTES_PER_TOKEN = 4
# Token counts of the tools and the system prompt are estimates, which may be off by this much either way.
_LOW_ESTIMATE = 0.85
_HIGH_ESTIMATE = 1.1


@lru_cache(maxsize=256)
def _is_claudes_name(model: str) -> bool:
    return UNSEEN.claude_answered(model, model)


class Observed(msgspec.Struct, gc=False):
    id: int
    started: float
    day: str
    answered: float
    """From when on its cache entries could be read."""
    model: str
    by_claude: bool | None
    """Where only a transcript saw the call, it is filled in from the model's name."""
    client: str | None
    prompt: int | None
    read: int | None
    said_zero: bool
    """The server gave a read of 0, which may have been a placeholder."""
    cached: int | None
    """What it read and wrote, up to the request's own last marker."""
    creation: int | None
    lifetime: int | None
    fast: bool
    compacted: bool
    on_wire: bool
    in_transcript: bool
    stored_prefix: Any
    """What `Lookups.prefix` makes a fingerprint of."""
    refresh: bool
    renewed: float
    """When its entry was last written or renewed: at first its own start, and later that of a refresh."""
    was_refreshed: bool
    agent: str
    server: str | None
    duration: float | None
    waiting: str | None
    tool_calls: int
    tools: str
    effort: str
    verdict: str
    added: int
    written: float
    """When its reply was first written to a transcript, or 0."""
    follows: str
    follows_written: float
    source: str | None
    request_class: str | None

    def __post_init__(self) -> None:
        if self.by_claude is None:
            self.by_claude = _is_claudes_name(self.model)

    @property
    def was_seen(self) -> bool:
        """Whether the request itself is known, and not only its usage."""
        return self.stored_prefix is not None

    @property
    def cache_minimum(self) -> int:
        """A shortfall below this is no rebuild."""
        return cache_rules(self.model).minimum_tokens

    @property
    def supplies(self) -> int:
        """The tokens that it left in the cache."""
        if self.cached is None or self.prompt is None:
            return 0
        if self.creation is None or (self.creation == 0 and not self.by_claude):  # such a server keeps all of it
            return self.prompt
        return min(self.prompt, self.cached)

    @property
    def left_much_uncached(self) -> bool:
        """Claude Code marks the end of every request, so Claude should have written it."""
        if not self.by_claude or self.creation != 0 or self.prompt is None:
            return False
        return self.prompt - self.supplies >= self.cache_minimum

    def _tokens_in(self, size: int, prefix: Fingerprint) -> int:
        tokens_per_byte = 1 / BYTES_PER_TOKEN
        if self.prompt and prefix.size:
            # Deferred tools and images make a body larger than its tokens, so the usual ratio is the floor.
            tokens_per_byte = max(tokens_per_byte, self.prompt / prefix.size)
        return round(size * tokens_per_byte)

    def tool_tokens(self, prefix: Fingerprint) -> int:
        """An estimate."""
        return self._tokens_in(prefix.shape.tools_size, prefix)

    def static_tokens(self, prefix: Fingerprint) -> int:
        """An estimate of all that another conversation could supply: the tools and the system prompt."""
        size = prefix.shape.tools_size + prefix.shape.system_size
        if self.by_claude and prefix.shape.marked is not None:
            size = prefix.shape.marked
        tokens = self._tokens_in(size, prefix)
        return min(tokens, self.prompt) if self.prompt else tokens

    def read_the_system_prompt(self, prefix: Fingerprint) -> bool:
        static = self.static_tokens(prefix)
        halfway_through_it = (self.tool_tokens(prefix) + static) / 2
        return (self.read or 0) > min(halfway_through_it, static * _LOW_ESTIMATE)

    def read_into_the_messages(self, prefix: Fingerprint) -> bool:
        return (self.read or 0) > self.static_tokens(prefix) * _HIGH_ESTIMATE


class Diagnosis(msgspec.Struct, frozen=True, gc=False):
    """Why one call was a rebuild."""

    cause: Cause
    location: str | None
    what: str
    lost_tokens: int = 0
    certain: bool = True
    estimated: bool = False
    """The tokens are estimated from the size of the tools and the system prompt."""
    base: int | None = None
    """The call that it was compared with."""
    evidence: Evidence = Evidence.NONE
    detail: Detail | None = None


def shortfall(base: Observed, call: Observed) -> int:
    return min(base.supplies, call.prompt or 0) - (call.read or 0)


def lifetime_between(base: Observed, call: Observed) -> int:
    """A call that wrote nothing does not show its lifetime."""
    return base.lifetime or call.lifetime or FIVE_MINUTES


def has_expired(base: Observed, call: Observed) -> bool:
    """Only Claude's cache has a known lifetime. It counts from the start of the request that last used the entry."""
    return bool(call.by_claude) and call.started - base.renewed > lifetime_between(base, call)
