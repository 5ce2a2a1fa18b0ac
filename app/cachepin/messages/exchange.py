"""One API call, as the proxy or a transcript saw it."""

import msgspec

from cachepin.messages.caller import MAIN
from cachepin.messages.upstream import Kind
from cachepin.messages.usage import Usage

NO_SESSION = "unknown"
CLIENT_LEFT = 499


class Exchange(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """None always means "not known"."""

    on_wire: bool
    session: str
    started: float
    model: str
    usage: Usage
    agent: str = MAIN
    parent: str | None = None
    agent_name: str | None = None
    request_class: str | None = None
    message_id: str | None = None
    status: int = 200
    duration: float | None = None
    first_token: float | None = None
    """Seconds from the request to the first content."""
    requested_model: str | None = None
    client: str | None = None
    kind: Kind | None = None
    server: str | None = None
    local: bool = False
    beta_change: str | None = None
