"""A plan's windows, and the failed requests that a transcript notes."""

from enum import StrEnum

import msgspec


class WindowName(StrEnum):
    """The values are offered to scripts, and stored in the ledger."""

    FIVE_HOUR = "five_hour"
    SEVEN_DAY = "seven_day"

    @property
    def seconds(self) -> int:
        return 5 * 3600 if self is WindowName.FIVE_HOUR else 7 * 86400

    @property
    def label(self) -> str:
        return "5-hour limit" if self is WindowName.FIVE_HOUR else "Weekly limit"


class Failure(msgspec.Struct, gc=False):
    session: str
    time: float
    status: int
    reached: str | None = None
    """The name of the window whose limit was the reason."""
    resets: float | None = None
