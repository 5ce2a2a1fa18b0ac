"""Reads the `cost-state` rows, and notes between which times each stands."""

from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec.structs import replace

from cachepin.errors import BAD_JSON
from cachepin.messages.running_total import RunningTotal
from cachepin.transcripts.rows import Row

_Tokens = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
_Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=2**43)]
_LONGEST_NAME = 200


class _ModelUsage(msgspec.Struct, rename="camel"):
    input_tokens: _Tokens = 0
    output_tokens: _Tokens = 0
    cache_read_input_tokens: _Tokens = 0
    cache_creation_input_tokens: _Tokens = 0
    hour_tokens: _Tokens | None = msgspec.field(default=None, name="cacheCreationEphemeral1hInputTokens")
    web_search_requests: _Tokens = 0


class RunLog(msgspec.Struct):
    latest_time: float = 0
    last_totals: list[RunningTotal] = []
    """Until a row of the next run has come."""

    def take_time(self, time: float) -> list[RunningTotal]:
        """Gives the totals whose run this row shows to be over."""
        if time <= self.latest_time:
            return []
        self.latest_time = time
        ended = [replace(total, next_run=time) for total in self.last_totals]
        self.last_totals = []
        return ended

    def take_total(self, row: Row, session: str) -> list[RunningTotal]:
        with suppress(*BAD_JSON):
            self.last_totals = self._totals_in(row, session)
        return self.last_totals

    def _totals_in(self, row: Row, session: str) -> list[RunningTotal]:
        began = msgspec.convert(row.start_time or 0, _Milliseconds) / 1000
        seconds = msgspec.convert(row.total_duration or 0, _Milliseconds) / 1000
        return [
            RunningTotal(
                session=session,
                written=self.latest_time or began + seconds,
                model=model[:_LONGEST_NAME],
                began=began,
                seconds=seconds,
                input=usage.input_tokens,
                read=usage.cache_read_input_tokens,
                creation=usage.cache_creation_input_tokens,
                creation_1h=usage.hour_tokens,
                output=usage.output_tokens,
                web_searches=usage.web_search_requests,
            )
            for model, usage in msgspec.convert(row.model_usage, dict[str, _ModelUsage]).items()
        ]
