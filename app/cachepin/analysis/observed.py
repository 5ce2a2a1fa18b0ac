"""A call as diagnosis sees it, and what diagnosis finds."""

from typing import Any

import msgspec

from cachepin.analysis.causes import Cause
from cachepin.messages.fingerprint import Fingerprint
from cachepin.messages.models import is_claude

FIVE_MINUTES, ONE_HOUR = 300, 3600
BYTES_PER_TOKEN = 4


class Observed(msgspec.Struct, gc=False):
    id: int
    started: float
    answered: float
    """From when on its cache entries could be read."""
    model: str
    kind: str | None
    client: str | None
    prompt: int | None
    read: int | None
    creation: int | None
    lifetime: int | None
    fast: bool
    compacted: bool
    in_transcript: bool
    stored_prefix: Any
    """None where the request was not seen. Otherwise what `Lookups.prefix` makes a fingerprint of."""

    @property
    def by_claude(self) -> bool:
        return self.kind == "anthropic" if self.kind else is_claude(self.model)

    @property
    def supplies(self) -> int:
        """The tokens that it left in the cache. A server that names no writes keeps all that it has read in."""
        if self.read is None or self.prompt is None:
            return 0
        if self.creation is None or (not self.creation and not self.by_claude and (self.read or self.kind)):
            return self.prompt
        return min(self.prompt, self.read + self.creation)

    def static_tokens(self, prefix: Fingerprint) -> tuple[int, int]:
        """An estimate of the tools, and of all that another conversation could supply."""
        tools, system = (sum(block.size for block in blocks) for blocks in (prefix.shape.tools, prefix.shape.system))
        # Deferred tools and images make a body larger than its tokens, so the usual ratio is the floor.
        ratio = max(1 / BYTES_PER_TOKEN, self.prompt / prefix.size if self.prompt and prefix.size else 0)
        shared = prefix.shape.marked if self.by_claude and prefix.shape.marked is not None else tools + system
        return round(tools * ratio), min(round(shared * ratio), self.prompt or 2**32)


class Diagnosis(msgspec.Struct, frozen=True, gc=False):
    cause: Cause
    location: str | None
    what: str
    lost_tokens: int = 0
    certain: bool = True
    estimated: bool = False
    """The tokens are estimated from the size of the tools and the system prompt."""
    base: int | None = None
    """The call that it was compared with."""
