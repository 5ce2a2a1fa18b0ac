"""Why a cache is rebuilt."""

from enum import StrEnum, auto


class Cause(StrEnum):
    """The values are offered to scripts, and stored in the ledger."""

    EXPIRED = "expired"
    STAMP = "stamp"
    BETAS = "betas"
    MODEL = "model"
    PARAMETERS = "parameters"
    LIFETIME = "lifetime"
    TOOLS = "tools"
    SYSTEM = "system"
    HISTORY = "history"
    COMPACTION = "compaction"
    LOOKBACK = "lookback"
    COLD = "cold"
    UPSTREAM = "upstream"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        return _LABELS[self]


class Evidence(StrEnum):
    """What a cause rests on. The values are offered to scripts, and stored in the ledger."""

    EXPIRY = "expiry"
    REQUESTS = "requests"
    VERDICT = "verdict"
    RECORDED_CHANGE = "recorded change"
    CORRELATION = "correlation"
    NONE = "none"

    @property
    def sentence(self) -> str:
        return _EVIDENCE[self]


class Detail(StrEnum):
    """A kind of rebuild within a cause. The values are stored in the ledger."""

    AT_WORK = auto()
    SUBAGENT_AT_WORK = auto()
    TOOL_DEFINITION = auto()
    OUR_FIX = auto()
    EVICTED_IMAGE = auto()
    FIRST_IMAGE = auto()
    REMINDER = auto()
    NEW_CLIENT = auto()
    MCP_INSTRUCTIONS = auto()
    NOTHING_CACHED = auto()
    DROPPED_MARKERS = auto()
    NOT_REPORTED = auto()
    HOISTED_SYSTEM_MESSAGES = auto()
    DROPPED_THINKING = auto()
    OTHER_SERVER = auto()
    NEW_DATE = auto()
    LOGIN = auto()
    REFUSED_FILE = auto()
    HOUR_LOST = auto()
    HOUR_NOT_GRANTED = auto()
    WOKEN = auto()
    WOKEN_LATE = auto()
    WHILE_COMPACTING = auto()
    COMPACTED_LATE = auto()


SHORTENED_LIFETIMES = (Detail.HOUR_LOST, Detail.HOUR_NOT_GRANTED)
"""Expiries whose five minutes nobody may have chosen."""
_EVIDENCE = {
    Evidence.EXPIRY: "This rests on the time between the two requests.",
    Evidence.REQUESTS: "This rests on a comparison of the two requests.",
    Evidence.VERDICT: "This rests on the server's own verdict.",
    Evidence.RECORDED_CHANGE: "This rests on a change that the transcript records.",
    Evidence.CORRELATION: "This rests on a correlation, and is not certain.",
    Evidence.NONE: "This rests on the usage figures alone.",
}
_LABELS = {
    Cause.EXPIRED: "Cache expired",
    Cause.STAMP: "Billing stamp",
    Cause.BETAS: "Beta header",
    Cause.MODEL: "Model switch",
    Cause.PARAMETERS: "Setting changed",
    Cause.LIFETIME: "Lifetime changed",
    Cause.TOOLS: "Tools changed",
    Cause.SYSTEM: "System prompt changed",
    Cause.HISTORY: "History edited",
    Cause.COMPACTION: "Compaction",
    Cause.LOOKBACK: "Too many blocks",
    Cause.COLD: "Cold start",
    Cause.UPSTREAM: "Server missed",
    Cause.UNKNOWN: "Unknown cause",
}
