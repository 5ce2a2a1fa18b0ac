"""One agent's place in a transcript. A reply has one row for each of its blocks, and is one call."""

import msgspec

from cachepin.messages.exchange import Link
from cachepin.messages.usage import Refusal
from cachepin.transcripts.rows import Message, Row

_LONGEST_CALL_SECONDS = 3600


class Reply(msgspec.Struct, gc=False):
    """What the rows of the latest reply have told so far."""

    link: Link
    follows: Link | None
    started: float
    request_id: str | None
    compacted: bool
    added: int
    branch: str = ""
    prompt: int | None = None
    tools: list[str] = []
    handovers: list[Refusal] = []
    verdict: str | None = None
    has_ended: bool = False
    """Whether a row gave its stop reason and its output."""


class AgentPosition(msgspec.Struct, gc=False):
    session: str | None = None
    reply: Reply | None = None
    # Since that reply began:
    asked: float | None = None
    """When the last prompt or tool result was written, which is when the next request left."""
    was_prompted: bool = False
    """By the user, and not by a tool's result."""
    compacted: bool = False
    compacted_at: float = 0
    added: int = 0

    def is_kept_reply(self, prompt: int | None, written: float) -> bool:
        """A compaction may write earlier replies again, with their old times and with zeros for their usage."""
        return written < self.compacted_at and not prompt

    def reply_that_goes_on(self, row: Row, message: Message, message_id: str) -> Reply | None:
        """None where the row begins another call. Some gateways give every reply the same id."""
        reply = self.reply
        if reply is None or reply.link.message_id != message_id:
            return None
        if row.request_id and reply.request_id and row.request_id != reply.request_id:
            return None
        if self.asked is None:
            return reply
        # A tool's result may be written between two blocks of a reply.
        is_from_anthropic = row.request_id is not None and message_id.startswith("msg_")
        has_another_prompt = reply.prompt and message.usage and message.usage.prompt != reply.prompt
        if not is_from_anthropic and (self.was_prompted or has_another_prompt):
            return None
        return reply

    def begin_reply(self, link: Link, follows: Link | None, request_id: str | None, sent: float | None) -> Reply:
        """`sent` is the time of its request, where the client recorded that."""
        written = link.written
        asked = sent or max(self.asked or written, self.compacted_at)  # the rows that a compaction keeps are older
        # A recorded time holds however long the reply took, as when the machine slept.
        is_plausible = asked <= written and (sent is not None or written - asked < _LONGEST_CALL_SECONDS)
        self.reply = Reply(link, follows, asked if is_plausible else written, request_id, self.compacted, self.added)
        self.asked = None
        self.was_prompted = False
        self.compacted = False
        self.compacted_at = 0
        self.added = 0
        return self.reply
