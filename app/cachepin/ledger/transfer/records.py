"""The lines of a history file. They come from elsewhere, so every value has its bounds."""

import re
from typing import Annotated, Literal

import msgspec

from cachepin.messages.waiting import Waiting
from cachepin.servers.server import Answers

Text = Annotated[str, msgspec.Meta(max_length=4096)]
Address = Annotated[str, msgspec.Meta(max_length=300)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**40)]
Flag = Literal[0, 1]
Seconds = Annotated[float, msgspec.Meta(ge=-(10**10), le=10**10)]
Dollars = Annotated[float, msgspec.Meta(ge=-(10**10), le=10**10)]
Time = Annotated[float, msgspec.Meta(ge=0, le=2**34)]
SourceId = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{32}$")]
HIDDEN_AGENT = re.compile("[0-9a-f]{12}-hidden")
"""An agent's id in a file without names."""


class Record(msgspec.Struct, tag=str.lower, omit_defaults=True, gc=False):
    pass


class Source(Record):
    """An installation. The calls that follow are its own."""

    id: SourceId
    name: Text | None
    exported: Time
    """When it last wrote a file itself. Its later word on a call replaces the earlier."""
    is_named: Flag = 0
    """By a user, and not after its host."""


class Covered(Record):
    """A stretch of time for which the file has its source's calls."""

    since: Time
    until: Time
    is_partial: Flag = 0


class Session(Record):
    session: Text
    project: Text | None = None
    repository: Text | None = None
    origin: Text | None = None
    permission_mode: Text | None = None
    provider: Text | None = None
    credential: Text | None = None
    """The kind of login."""


class Agent(Record):
    session: Text
    agent: Text
    name: Text | None = None
    parent: Text | None = None


class SessionEnd(Record):
    session: Text
    time: Time


class Compaction(Record):
    session: Text
    agent: Text
    time: Time


class ResumePoint(Record):
    row: Text
    message_id: Text
    written: Seconds


class Total(Record):
    """Its fields are those of a RunningTotal."""

    session: Text
    written: Time
    model: Text
    began: Time
    seconds: Seconds
    input: Count
    read: Count
    creation: Count
    creation_1h: Count | None
    output: Count
    web_searches: Count
    next_run: Time | None = None


class Part(Record):
    """Hashes that the fingerprints of later calls refer to."""

    content: bytes


class Call(Record):
    """Its fields are the observed columns of `calls`."""

    session: Text
    agent: Text
    started: Time
    model: Text
    message_id: Text | None = None
    on_wire: Flag = 0
    in_transcript: Flag = 0
    by_companion: Flag = 0
    status: Count = 200
    requested_model: Text | None = None
    request_class: Text | None = None
    request_id: Text | None = None
    duration: Seconds | None = None
    first_token: Seconds | None = None
    client: Text | None = None
    kind: Answers | None = None
    server: Address | None = None
    stated: Flag = 0
    beta_change: Text | None = None
    compacted: Flag = 0
    copied: Flag = 0
    said_input: Count | None = None
    said_read: Count | None = None
    said_creation: Count | None = None
    said_prompt: Count | None = None
    creation_1h: Count = 0
    output: Count | None = None
    fast: Flag = 0
    us_only: Flag = 0
    later_reads: Count = 0
    web_searches: Count = 0
    extra: Flag = 0
    refresh: Flag = 0
    waiting: Waiting | None = None
    tool_calls: Count = 0
    tools: Text = ""
    effort: Text = ""
    verdict: Text = ""
    added: Count = 0
    written: Seconds = 0
    follows: Text = ""
    follows_written: Seconds = 0
    prefix: bytes | None = None
    later_writes: Count = 0
    unbilled: Flag = 0
    unfinished: Flag = 0
    named_server: Address | None = None
    companion_id: Text | None = None
    expected_gain_usd: Dollars | None = None
    client_compacts_above: Count | None = None
    branch: Text = ""


class End(Record):
    checksum: Text


AnyRecord = Source | Covered | Session | Agent | SessionEnd | Compaction | ResumePoint | Total | Part | Call | End
