"""One API call, as the proxy or a transcript saw it."""

from collections.abc import Sequence

import msgspec

from cachepin.messages.caller import MAIN
from cachepin.messages.fingerprint import Fingerprint
from cachepin.messages.usage import Usage
from cachepin.messages.waiting import Waiting

NO_SESSION = "unknown"
CLIENT_LEFT = 499
PAID_KEY = "key"
SUBSCRIPTION = "subscription"
"""Two kinds of credential. Transcripts name others too."""


class SubscriptionUse(msgspec.Struct, frozen=True):
    """The share of a subscription's two limits that is used, and when each is reset."""

    five_hour: float | None
    seven_day: float | None
    five_hour_reset: float | None
    seven_day_reset: float | None

    def as_of(self, seen: float, now: float) -> "SubscriptionUse | None":
        """Without any window that has been reset since it was seen."""
        use = self
        if now >= (self.five_hour_reset or seen + 5 * 3600):
            use = msgspec.structs.replace(use, five_hour=None)
        if now >= (self.seven_day_reset or seen + 7 * 86400):
            use = msgspec.structs.replace(use, seven_day=None)
        if use.five_hour is None and use.seven_day is None:
            return None
        return use


class SessionFacts(msgspec.Struct, gc=False):
    session: str
    project: str | None = None
    transcript: str | None = None
    permission_mode: str | None = None
    provider: str | None = None
    credential: str | None = None
    """The kind of login, and never the secret."""
    repository: str | None = None
    origin: str | None = None
    """What tells that repository on any machine."""


class AgentFacts(msgspec.Struct, gc=False):
    session: str
    agent: str
    name: str | None
    parent: str | None


class Compaction(msgspec.Struct, gc=False):
    session: str
    agent: str
    time: float


class Link(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Names a reply in the transcripts. A fork's copy of it has the same name."""

    message_id: str | None = None
    written: float = 0
    """The time of its first row. It tells replies apart where a server repeats its ids."""
    row: str | None = None
    """Where the reply is in another file, only the uuid of a row that hangs from it is known."""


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
    server: str | None = None
    """Its host and port."""
    named_server: str = ""
    """Where only a transcript saw it: the server that the settings name for it, if that decides its price."""
    answers: str | None = None
    """Who was taken to answer there."""
    stated: bool = False
    """Whether that was the user's word."""
    beta_change: str | None = None
    prefix: Fingerprint | None = None
    credential: str | None = None
    account: str | None = None
    """A hash of a login's account."""
    plan_use: SubscriptionUse | None = None
    compacted: bool = False
    """The transcript shows a compaction just before it."""
    request_id: str | None = None
    waiting: Waiting | None = None
    """What its agent waited for after the reply."""
    refresh: bool = False
    """Sent by keep-warm."""
    expected_gain_usd: float | None = None
    """For a call that we ordered: what it was expected to save."""
    client_compacts_above: int | None = None
    """For a compaction that we ordered: the context at which the client would have compacted by itself."""
    companion_id: str | None = None
    """What the companion calls it. A report may arrive twice."""
    unfinished: bool = False
    """Its reply's end was not seen, so its output is a lower bound."""
    dropped: bool = False
    """The server broke its reply off, while the client was still listening."""
    copied: bool = False
    """Seen in the history that a fork took over."""
    link: Link | None = None
    follows: Link | None = None
    """The reply that its conversation goes on from."""
    tools: Sequence[str] = ()
    """Those that its reply called."""
    effort: str | None = None
    verdict: str | None = None
    """The server's own reason for a miss."""
    added: int = 0
    """Flags of `Added`: what the client put into the conversation just before it."""
    branch: str = ""
    """That of git, where a transcript names it."""
