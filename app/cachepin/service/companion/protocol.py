"""What the companion and the service say to each other. The other side is resources/companion/hooks/protocol.ts."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from cachepin.messages.caller import MAIN
from cachepin.messages.usage import Count, Usage
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.lean import LeanChoice

PROTOCOL = "2"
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
    cloud: bool = False
    fast: bool = False
    us_only: bool = False
    has_thinking_budget: bool = False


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


class ReportedCall(_Told, frozen=True, kw_only=True):
    id: Name
    """One that we ordered has its order's."""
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
    effort: str | float | None = None
    consultations: Count = 0
    after: "ReportedCall | None" = None
    client_compacts_above: Count | None = None

    @property
    def started(self) -> float:
        return self.started_at / 1000

    @property
    def usage_of_one_pass(self) -> ClientUsage | None:
        """After each consultation of an advisor the model reads its prompt again, and the usage is their sum."""
        if self.usage is None or not self.consultations:
            return self.usage
        cached = self.usage.cache_read_input_tokens + self.usage.cache_creation_input_tokens
        one_pass = cached // (self.consultations + 1)
        # What one pass has written, the later ones read.
        written = min(self.usage.cache_creation_input_tokens, one_pass)
        return replace(self.usage, cache_read_input_tokens=one_pass - written, cache_creation_input_tokens=written)

    @property
    def is_ordered(self) -> bool:
        """Whether its id may be an order's."""
        return self.kind in (CallKind.REFRESH, CallKind.COMPACTION)

    @property
    def in_mid_turn(self) -> bool:
        return bool(self.tools)


class ReportedConversation(_Told, frozen=True, kw_only=True):
    agent: Name
    last: ReportedCall | None = None
    refreshed_at: Milliseconds | None = None
    refresh_failed: bool = False
    longest_gap_ms: Milliseconds = 0
    first_tokens: Count = 0
    settled_tokens: Count = 0
    """The context that the user last declined to compact, or that a compaction left."""


class Subagent(_Told, frozen=True, kw_only=True):
    id: Name
    type: Name
    status: str
    parent: Name | None = None
    lifetime: str | None = None

    @property
    def is_at_work(self) -> bool:
        return self.status in ("pending", "running", "waiting")


class PromptCache(_Told, frozen=True, kw_only=True):
    ttl: str | None = None
    expires_at: Milliseconds | None = None
    recache_tokens: Count | None = None


class RateLimit(_Told, frozen=True, kw_only=True):
    kind: str
    percent_used: float
    resets_at: datetime | None = None


class Choices(_Told, frozen=True, kw_only=True):
    """What the session is set to, of the things that are part of the cache's key."""

    model: Name
    fast: bool = False
    thinking: bool = False


class Readiness(_Told, frozen=True, kw_only=True):
    """For an interactive session that is idle, and in which we could compact and keep the user's words."""

    is_typing: bool = False
    background_tasks: Count = 0
    client_is_summarizing: bool = False
    switched_off_by: Name | None = None
    """How the user has switched the client's own compaction off."""
    notice_shown_ms: float = 0
    was_accepted: bool = False


class LeanQuestion(_Told, frozen=True, kw_only=True):
    client: Name
    model: Name


class ListedSkill(_Told, frozen=True, kw_only=True):
    name: Name
    source: Name
    tokens: Count


class ListedMcpTool(_Told, frozen=True, kw_only=True):
    name: Name
    tokens: Count
    is_loaded: bool


class ListedMemoryFile(_Told, frozen=True, kw_only=True):
    path: str
    type: Name
    tokens: Count


class ReportedListing(_Told, frozen=True, kw_only=True):
    """What the main conversation's first prompt lists, each with its whole size."""

    tools: list[Name] = []
    """The built-in ones that the client would send whole."""
    skills: list[ListedSkill] = []
    mcp_tools: list[ListedMcpTool] = []
    memory_files: list[ListedMemoryFile] = []
    lean: LeanChoice = LeanChoice()


class FixQuestion(_Told, frozen=True, kw_only=True):
    origin: Name
    model: Name


class HoldQuestion(_Told, frozen=True, kw_only=True):
    held_at: Milliseconds | None = None


class SwitchQuestion(_Told, frozen=True, kw_only=True):
    model: Name | None = None
    """None where only fast mode is being switched on."""
    fast: bool = False


class CommandQuestion(_Told, frozen=True, kw_only=True):
    arguments: str = ""
    cost_usd: float | None = None


class Resumed(_Told, frozen=True, kw_only=True):
    """What the client said of a conversation that it resumed, and that has had no request since."""

    tokens: Count
    answered_at: Milliseconds
    has_expired: bool = False
    estimated_usd: float | None = None
    was_answered: bool = False
    """The user has picked a way on."""


class Report(_Told, frozen=True, kw_only=True):
    id: Name
    session: Name
    client: Name
    project: str
    choices: Choices
    interactive: bool = False
    ended: bool = False
    choices_at_last_step: Choices | None = None
    commands_since_last_step: dict[str, str] = {}
    idle: bool = False
    waiting_for: str | None = None
    prompt_cache: PromptCache | None = None
    rate_limits: list[RateLimit] = []
    conversations: list[ReportedConversation] = []
    subagents: list[Subagent] = []
    calls: list[ReportedCall] = []
    readiness: Readiness | None = None
    busy_with_an_order: bool = False
    unheeded: list[Name] = []
    """The ids of earlier reports whose order, if there was one, was not carried out."""
    met_too_large_a_body: bool = False
    listing: ReportedListing | None = None
    loaded_tools: list[Name] = []
    fix: FixQuestion | None = None
    has_our_status_line: bool = False
    resumed: Resumed | None = None
    hold: HoldQuestion | None = None
    switch: SwitchQuestion | None = None
    command: CommandQuestion | None = None

    def subagent(self, agent: str) -> Subagent | None:
        return next((subagent for subagent in self.subagents if subagent.id == agent), None)

    def told_lifetime(self, agent: str) -> str | None:
        subagent = self.subagent(agent)
        if subagent is not None:
            return subagent.lifetime
        return self.prompt_cache.ttl if self.prompt_cache and agent == MAIN else None

    def lifetime_after(self, step: ReportedCall) -> Lifetime | None:
        """None for one that we do not know. Where the client names none, the step's writes tell."""
        told = self.told_lifetime(step.agent)
        if told is None:
            return Lifetime.LONG if step.usage and step.usage.ephemeral_1h_input_tokens else Lifetime.SHORT
        return Lifetime(told) if told in list(Lifetime) else None


_LISTS: dict[str, type] = {
    "calls": ReportedCall,
    "conversations": ReportedConversation,
    "subagents": Subagent,
    "rateLimits": RateLimit,
}
_PARTS: dict[str, type] = {"promptCache": PromptCache, "listing": ReportedListing, "resumed": Resumed}


def read_report(body: bytes) -> tuple[Report, list[str]]:
    """Also gives what was wrong with each part that had to be left out, as a newer client may bring about."""
    told = msgspec.json.decode(body, type=dict[str, Any])
    problems = []

    def is_readable(part: object, kind: type) -> bool:
        try:
            msgspec.convert(part, kind)
        except msgspec.ValidationError as error:
            problems.append(f"{kind.__name__}: {error}")
            return False
        return True

    for name, kind in _LISTS.items():
        if isinstance(told.get(name), list):
            told[name] = [part for part in told[name] if is_readable(part, kind)]
    for name, kind in _PARTS.items():
        if told.get(name) is not None and not is_readable(told[name], kind):
            del told[name]
    return msgspec.convert(told, Report), problems


class Verdict(StrEnum):
    FIX = "fix"
    LEAVE = "leave"
    UNDECIDED = "undecided"
    """Until a reply has shown who answers. Meanwhile the body is left."""


class Proposal(msgspec.Struct, frozen=True, rename="camel"):
    """The offer of a compaction, or the notice of one that is coming."""

    text: str
    is_automatic: bool


class Effect(StrEnum):
    GO_ON = "goOn"
    STOP = "stop"
    COMPACT = "compact"
    CLEAR = "clear"


class Way(msgspec.Struct, frozen=True):
    label: str
    effect: Effect


class Menu(msgspec.Struct, frozen=True):
    """A dear moment, and the ways on with their prices."""

    text: str
    ways: list[Way]
    brief: str = ""
    """For the client's own question before a change of model, which has one line for it."""


class CompanionReply(msgspec.Struct, kw_only=True, rename="camel"):
    refresh: str | None = None
    compact: str | None = None
    order_id: str | None = None
    was_asked_for: bool = False
    """The user has asked for this order, so it needs no proposal."""
    wake_in_ms: int | None = None
    listens: bool = False
    """The user may ask for a compaction from outside, of which only another report would learn."""
    line: str | None = None
    warning: str | None = None
    menu: Menu | None = None
    """For the band. Nothing waits for its answer."""
    question: Menu | None = None
    """For the prompt or the switch that is waiting."""
    answer: str | None = None
    """To `/cachepin`."""
    proposal: Proposal | None = None
    say: list[str] = []
    """A session shows each text once, however often it is told."""
    may_hold: bool = False
    verdict: Verdict | None = None
    hold: str | None = None

    def wake_within(self, seconds: float) -> None:
        milliseconds = max(round(seconds * 1000), 0)
        if self.wake_in_ms is None or milliseconds < self.wake_in_ms:
            self.wake_in_ms = milliseconds
