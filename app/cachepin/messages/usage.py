"""Token counts as a server reports them. None means "not reported", never zero."""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from typing import Annotated

import msgspec
from msgspec.structs import replace

# No call comes near the bound, and sums of such counts still fit SQLite's integers.
Count = Annotated[int, msgspec.Meta(ge=0, le=2**32)]
_BILLED_BEFORE_ANY_OUTPUT = ("bio", "frontier_llm", "reasoning_extraction")
"""Anthropic's categories of refusal. In any other, an attempt that wrote nothing costs nothing."""
_OPENING_TOKENS = 4
"""A reply counts up to about so many before it has written anything."""
_ESTIMATE_ERROR = 0.05
"""How far a server's count at the start of a stream may lie from its count at the end."""


class Usage(msgspec.Struct, frozen=True, gc=False):
    input: int | None = None
    read: int | None = None
    creation: int | None = None
    creation_1h: int = 0
    """The part of `creation` that was written for an hour."""
    output: int | None = None
    prompt: int | None = None
    """The size of the context. Below the sum of the input counts where the server took several steps."""
    fast: bool = False
    us_only: bool = False
    unbilled: bool = False
    """A refusal that reports its tokens, and costs nothing."""
    web_searches: int = 0
    later_reads: int = 0
    """The part of `read` that the server's own later steps read. It says nothing of what the request found."""
    later_writes: int = 0
    """The part of `creation` that those steps wrote. The next request's markers may not reach it."""
    extras: "tuple[Extra, ...]" = ()


class Extra(msgspec.Struct, frozen=True, gc=False):
    """Another model's work within one request, an advisor's or a declined attempt's. It is billed at its own rates."""

    model: str | None
    usage: Usage


class Refusal(msgspec.Struct, frozen=True, gc=False):
    """A reply's `stop_details`, or the `trigger` of a block in which one model hands over to the next."""

    category: str | None = None


class _Lifetimes(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class _ServerTools(msgspec.Struct, gc=False):
    web_search_requests: Count | None = None


class ReportedUsage(msgspec.Struct, gc=False):
    """The API's `usage` object, or one of its iterations."""

    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_creation: _Lifetimes | None = None
    server_tool_use: _ServerTools | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[ReportedUsage] | None" = None
    type: str | None = None
    model: str | None = None

    def update(self, later: "ReportedUsage") -> None:
        """A stream's counts are cumulative, so a later one replaces. Some gateways end with zeros, which do not."""
        cached_inside_input = self._cached_inside_input(later)
        for name in self.__struct_fields__:
            value = getattr(later, name)
            is_placeholder = value in (0, _Lifetimes(0)) and getattr(self, name)
            if value is not None and not is_placeholder:
                setattr(self, name, value)
        if later.input_tokens == 0 and later.prompt:  # a real zero: all of it was cached
            self.input_tokens = 0
        if cached_inside_input:
            self.input_tokens = max(0, (self.input_tokens or 0) - cached_inside_input)

    def _cached_inside_input(self, later: "ReportedUsage") -> int:
        """Some servers open with the whole prompt as input, and say only at the end how much of it was cached."""
        opening = self.input_tokens
        if not opening or self._cached or opening < later._cached * (1 - _ESTIMATE_ERROR):
            return 0
        # An input that is said again beside the cache's counts is believed, unless it is their very sum.
        is_repeated = later.input_tokens == opening and opening <= later._cached * (1 + _ESTIMATE_ERROR)
        return later._cached if later.input_tokens is None or is_repeated else 0

    @property
    def _cached(self) -> int:
        return (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)

    @property
    def fallback_model(self) -> str | None:
        """The model that answered in place of the one that was asked for."""
        for step in self.iterations or ():
            if step.type == "fallback_message":
                return step.model
        return None

    @property
    def prompt(self) -> int | None:
        if self.input_tokens is None:
            return None
        return self.input_tokens + self._cached

    def _own_usage(self) -> Usage:
        hour_tokens = self.cache_creation and self.cache_creation.ephemeral_1h_input_tokens
        searches = self.server_tool_use and self.server_tool_use.web_search_requests
        return Usage(
            input=self.input_tokens,
            read=self.cache_read_input_tokens,
            creation=self.cache_creation_input_tokens,
            creation_1h=min(hour_tokens, self.cache_creation_input_tokens or 0) if hour_tokens else 0,
            output=self.output_tokens,
            prompt=self.prompt,
            fast=self.speed == "fast",
            us_only=self.inference_geo == "us",
            web_searches=searches or 0,
        )

    def as_usage(self, refusal: Refusal | None = None, handovers: Sequence[Refusal] = ()) -> Usage:
        """`refusal` is given if the reply ended in one, and `handovers` are those of earlier attempts, in order."""
        usage = self._own_usage()
        steps = self.iterations
        if steps and not (len(steps) == 1 and steps[0].type == "message"):
            usage = _with_iterations(usage, steps, handovers)
        if refusal and not _is_billed(usage, refusal):
            return replace(usage, unbilled=True)
        return usage


def _is_billed(declined: Usage, refusal: Refusal) -> bool:
    has_written = declined.output is None or declined.output > _OPENING_TOKENS
    return has_written or refusal.category in _BILLED_BEFORE_ANY_OUTPUT


def _with_iterations(usage: Usage, steps: list[ReportedUsage], handovers: Sequence[Refusal]) -> Usage:
    answering = [step for step in steps if step.type in ("message", "fallback_message")]
    if any(step.type == "fallback_message" for step in answering):
        *declined, answering = [list(attempt) for _, attempt in groupby(answering, key=_attempt_of)]
        # A stream's top-level counts still hold some of the first attempt's.
        usage = replace(_attempt_usage(answering, usage), extras=_billed_attempts(declined, handovers, usage))
    if answering:
        later_reads = sum(step.cache_read_input_tokens or 0 for step in answering[1:])
        later_writes = sum(step.cache_creation_input_tokens or 0 for step in answering[1:])
        usage = replace(
            usage,
            prompt=answering[-1].prompt,
            later_reads=min(later_reads, usage.read or 0),
            later_writes=min(later_writes, usage.creation or 0),
        )
    for step in steps:
        if step.type == "compaction":  # billed, yet left out of the top-level counts
            usage = _with_step(usage, step._own_usage())
        elif step.type == "advisor_message":
            extra = Extra(step.model, replace(step._own_usage(), us_only=usage.us_only))
            usage = replace(usage, extras=(*usage.extras, extra))
    return usage


def _attempt_of(step: ReportedUsage) -> str | None:
    return step.model or step.type


def _attempt_usage(steps: list[ReportedUsage], whole: Usage) -> Usage:
    """One model's steps together, with what only the whole reply says."""
    usage = reduce(_with_step, [step._own_usage() for step in steps])
    if whole.creation_1h and all(step.cache_creation is None for step in steps):
        usage = replace(usage, creation_1h=usage.creation or 0)
    return replace(usage, fast=whole.fast, us_only=whole.us_only, web_searches=whole.web_searches)


def _billed_attempts(
    declined: list[list[ReportedUsage]], handovers: Sequence[Refusal], whole: Usage
) -> tuple[Extra, ...]:
    extras = []
    for index, steps in enumerate(declined):
        usage = replace(_attempt_usage(steps, whole), web_searches=0)
        if _is_billed(usage, handovers[index] if index < len(handovers) else Refusal()):
            extras.append(Extra(steps[0].model, usage))
    return tuple(extras)


def _with_step(usage: Usage, step: Usage) -> Usage:
    return replace(
        usage,
        input=_plus(usage.input, step.input),
        read=_plus(usage.read, step.read),
        creation=_plus(usage.creation, step.creation),
        creation_1h=usage.creation_1h + step.creation_1h,
        output=_plus(usage.output, step.output),
    )


def _plus(count: int | None, more: int | None) -> int | None:
    return (count or 0) + more if more else count
