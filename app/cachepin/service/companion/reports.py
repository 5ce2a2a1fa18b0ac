"""What the companion and the service say to each other. The other side is resources/companion/hooks/protocol.ts."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

import msgspec

from cachepin.analysis.lifetime import Lifetime
from cachepin.messages.caller import MAIN
from cachepin.messages.usage import Count, Usage

PROTOCOL = "1"
Name = Annotated[str, msgspec.Meta(max_length=300)]
Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=2**43)]


class _Told(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Send(_Told, frozen=True, kw_only=True):
    origin: Name
    routed: bool
    model: Name
    status: int
    opening_share: float | None = None
    request_id: Name | None = None


class ClientUsage(msgspec.Struct, frozen=True):
    input_tokens: Count
    output_tokens: Count
    cache_read_input_tokens: Count
    cache_creation_input_tokens: Count
    ephemeral_1h_input_tokens: Count | None = None

    @property
    def prompt(self) -> int:
        return self.input_tokens + self.cache_read_input_tokens + self.cache_creation_input_tokens

    def as_usage(self, lifetime: Lifetime | None) -> Usage:
        """`lifetime` stands in where the client does not split the writes."""
        creation = self.cache_creation_input_tokens
        hour = self.ephemeral_1h_input_tokens
        if hour is None:
            hour = creation if lifetime is Lifetime.LONG else 0
        return Usage(
            input=self.input_tokens,
            read=self.cache_read_input_tokens,
            creation=creation,
            creation_1h=min(hour, creation),
            output=self.output_tokens,
            prompt=self.prompt,
        )


class CallKind(StrEnum):
    STEP = "step"
    SIDE = "side"
    COMPACTION = "compaction"
    REFRESH = "refresh"


class Call(_Told, frozen=True, kw_only=True):
    kind: CallKind
    agent: Name
    started_at: Milliseconds
    ended_at: Milliseconds
    model: Name
    send: Send | None = None
    usage: ClientUsage | None = None
    first_chunk_at: Milliseconds | None = None
    stop_reason: str | None = None
    tools: list[str] = []
    after: "Call | None" = None

    @property
    def started(self) -> float:
        return self.started_at / 1000

    @property
    def in_mid_turn(self) -> bool:
        return bool(self.tools)


class Conversation(_Told, frozen=True, kw_only=True):
    agent: Name
    last: Call | None = None
    refreshed_at: Milliseconds | None = None
    longest_gap_ms: Milliseconds = 0


class Subagent(_Told, frozen=True, kw_only=True):
    id: Name
    type: Name
    status: str
    parent: Name | None = None
    lifetime: Lifetime | None = None

    @property
    def is_at_work(self) -> bool:
        return self.status in ("pending", "running", "waiting")


class PromptCache(_Told, frozen=True, kw_only=True):
    ttl: Lifetime
    expires_at: Milliseconds | None = None
    recache_tokens: Count | None = None


class RateLimit(_Told, frozen=True, kw_only=True):
    kind: str
    percent_used: float
    resets_at: datetime | None = None


class FixQuestion(_Told, frozen=True, kw_only=True):
    origin: Name
    model: Name


class HoldQuestion(_Told, frozen=True, kw_only=True):
    held_at: Milliseconds | None = None


class Report(_Told, frozen=True, kw_only=True):
    session: Name
    client: Name
    project: str
    model: Name
    interactive: bool = False
    ended: bool = False
    model_at_last_step: str | None = None
    idle: bool = False
    waiting_for: str | None = None
    prompt_cache: PromptCache | None = None
    rate_limits: list[RateLimit] = []
    conversations: list[Conversation] = []
    subagents: list[Subagent] = []
    calls: list[Call] = []
    met_too_large_a_body: bool = False
    fix: FixQuestion | None = None
    hold: HoldQuestion | None = None

    def subagent(self, agent: str) -> Subagent | None:
        return next((subagent for subagent in self.subagents if subagent.id == agent), None)

    def lifetime_of(self, agent: str) -> Lifetime | None:
        subagent = self.subagent(agent)
        if subagent is not None:
            return subagent.lifetime
        return self.prompt_cache.ttl if self.prompt_cache and agent == MAIN else None


class Verdict(StrEnum):
    FIX = "fix"
    LEAVE = "leave"
    UNDECIDED = "undecided"
    """Until a reply has shown who answers. Meanwhile the body is left."""


class Orders(msgspec.Struct, kw_only=True, rename="camel"):
    refresh: str | None = None
    wake_in_ms: int | None = None
    line: str | None = None
    say: list[str] = []
    may_hold: bool = False
    verdict: Verdict | None = None
    hold: str | None = None

    def wake_within(self, seconds: float) -> None:
        milliseconds = max(round(seconds * 1000), 0)
        if self.wake_in_ms is None or milliseconds < self.wake_in_ms:
            self.wake_in_ms = milliseconds
