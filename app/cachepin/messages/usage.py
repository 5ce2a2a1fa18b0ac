"""Token counts as a server reports them. None means "not reported", never zero."""

from typing import Annotated

import msgspec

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


class _Lifetimes(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class ReportedUsage(msgspec.Struct, gc=False):
    """The API's `usage` object, or one of its iterations."""

    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_creation: _Lifetimes | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: "list[ReportedUsage] | None" = None
    type: str | None = None

    def update(self, later: "ReportedUsage") -> None:
        """A stream's counts are cumulative: a later one replaces, and never adds."""
        for name in self.__struct_fields__:
            value = getattr(later, name)
            if value is not None:
                setattr(self, name, value)

    def _prompt(self) -> int | None:
        if self.input_tokens is None:
            return None
        return self.input_tokens + (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)

    def _hour_tokens(self) -> int:
        hour = self.cache_creation and self.cache_creation.ephemeral_1h_input_tokens
        return min(hour or 0, self.cache_creation_input_tokens or 0)

    def _own_usage(self, prompt: int | None) -> Usage:
        return Usage(
            input=self.input_tokens,
            read=self.cache_read_input_tokens,
            creation=self.cache_creation_input_tokens,
            creation_1h=self._hour_tokens(),
            output=self.output_tokens,
            prompt=prompt,
            fast=self.speed == "fast",
            us_only=self.inference_geo == "us",
        )

    def as_usage(self) -> Usage:
        usage = self._own_usage(self._prompt())
        for step in self.iterations or ():
            if step.type == "message":
                usage = msgspec.structs.replace(usage, prompt=step._prompt())
            elif step.type == "compaction":  # billed, yet left out of the top-level counts
                usage = _with_step(usage, step._own_usage(None))
        return usage


def _with_step(usage: Usage, step: Usage) -> Usage:
    return msgspec.structs.replace(
        usage,
        input=_plus(usage.input, step.input),
        read=_plus(usage.read, step.read),
        creation=_plus(usage.creation, step.creation),
        creation_1h=usage.creation_1h + step.creation_1h,
        output=_plus(usage.output, step.output),
    )


def _plus(count: int | None, more: int | None) -> int | None:
    return (count or 0) + more if more else count
