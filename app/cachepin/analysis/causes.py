"""Why a cache is rebuilt."""

from enum import StrEnum


class Cause(StrEnum):
    """The values are offered to scripts, and stored in the ledger."""

    EXPIRED = "expired"
    STAMP = "stamp"
    BETAS = "betas"
    MODEL = "model"
    PARAMETERS = "parameters"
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


_LABELS = {
    Cause.EXPIRED: "Cache expired",
    Cause.STAMP: "Billing stamp",
    Cause.BETAS: "Beta header",
    Cause.MODEL: "Model switch",
    Cause.PARAMETERS: "Setting changed",
    Cause.TOOLS: "Tools changed",
    Cause.SYSTEM: "System prompt changed",
    Cause.HISTORY: "History edited",
    Cause.COMPACTION: "Compaction",
    Cause.LOOKBACK: "Too many blocks",
    Cause.COLD: "Cold start",
    Cause.UPSTREAM: "Server missed",
    Cause.UNKNOWN: "Unknown cause",
}
