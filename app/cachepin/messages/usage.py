"""Token counts as a server reports them. None means "not reported", never zero."""

from typing import Annotated

import msgspec
from msgspec.structs import replace

# No call comes near the bound, and sums of such counts still fit SQLite's integers.
Count = Annotated[int, msgspec.Meta(ge=0, le=2**32)]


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
    web_searches: int = 0
    later_reads: int = 0
    """The part of `read` that the server's own later steps read. It says nothing of what the request found."""
    extras: "tuple[Extra, ...]" = ()


class Extra(msgspec.Struct, frozen=True, gc=False):
    """Another model's work within one request, such as an advisor's. It is billed on top, at that model's rates."""

    model: str | None
    usage: Usage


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
        for name in self.__struct_fields__:
            value = getattr(later, name)
            is_placeholder = value in (0, _Lifetimes(0)) and getattr(self, name)
            if value is not None and not is_placeholder:
                setattr(self, name, value)
        if later.input_tokens == 0 and later.prompt:  # a real zero: all of it was cached
            self.input_tokens = 0

    @property
    def prompt(self) -> int | None:
        if self.input_tokens is None:
            return None
        return self.input_tokens + (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)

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

    def as_usage(self) -> Usage:
        usage = self._own_usage()
        steps = self.iterations
        if not steps or (len(steps) == 1 and steps[0].type == "message"):
            return usage
        fell_back = any(step.type == "fallback_message" for step in steps)
        answering = [step for step in steps if step.type == ("fallback_message" if fell_back else "message")]
        if answering:
            later_reads = sum(step.cache_read_input_tokens or 0 for step in answering[1:])
            usage = replace(usage, prompt=answering[-1].prompt, later_reads=min(later_reads, usage.read or 0))
        for step in steps:
            if step.type == "compaction":  # billed, yet left out of the top-level counts
                usage = _with_step(usage, step._own_usage())
            elif step.type == "advisor_message":
                extra = Extra(step.model, replace(step._own_usage(), us_only=usage.us_only))
                usage = replace(usage, extras=(*usage.extras, extra))
        return usage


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
