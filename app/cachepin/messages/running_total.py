"""Claude Code's own count of what a session has used. It includes the calls that leave no usage row."""

import msgspec


class RunningTotal(msgspec.Struct, gc=False):
    """For one model, as it stood when a run of the client ended."""

    session: str
    written: float
    """The time of the last row before it. It has none of its own."""
    model: str
    began: float
    """When the counting began. A fork that inherits its parent's total inherits this too."""
    seconds: float
    """How long the client has run since then, all runs together."""
    input: int
    read: int
    creation: int
    creation_1h: int | None
    output: int
    web_searches: int
    next_run: float | None = None
    """The time of the first row after it."""
