"""What the ledger tells the click about the user."""

import msgspec

from cachepin.diagnosis.audit import Audit
from cachepin.diagnosis.causes import Cause
from cachepin.messages.versions import is_between
from cachepin.savings.history import History
from cachepin.servers.evidence import ModelReply
from cachepin.servers.server import UNSEEN
from cachepin.usage.rebuilds import CauseAdvice, CauseTotals


class LatestSession(msgspec.Struct, frozen=True, kw_only=True):
    client: str | None = None
    project: str | None = None
    provider: str | None = None
    server: str | None = None
    """Its address, where the proxy saw it."""
    replies: list[ModelReply] = []
    """The latest first."""

    @property
    def other_model(self) -> str | None:
        """One that answered, and is not Claude."""
        for reply in self.replies:
            if not UNSEEN.claude_answered(reply.answered, reply.answered):
                return reply.answered
        return None

    @property
    def used_a_server_of_its_own(self) -> bool:
        return self.other_model is not None or self.provider == "customEndpoint"


class HistorySummary(msgspec.Struct, frozen=True, kw_only=True):
    latest: LatestSession = LatestSession()
    login: str | None = None
    """It is "key" only if no session had another kind."""
    auto_mode: bool = False
    causes: list[CauseTotals] = []
    """The dearest first."""
    largest_loss: CauseAdvice | None = None
    history: History = msgspec.field(default_factory=History)
    audit: Audit | None = None

    def client_is(self, oldest: str = "0", newest: str = "999") -> bool:
        """False while the version is unknown."""
        return is_between(self.latest.client, oldest, newest)

    def lost_to(self, cause: Cause) -> CauseTotals | None:
        return next((totals for totals in self.causes if totals.cause is cause), None)
