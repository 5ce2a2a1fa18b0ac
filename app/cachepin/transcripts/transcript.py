"""Turns one transcript's rows into exchanges."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from cachepin.errors import BAD_JSON
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import AgentFacts, Exchange, SessionFacts
from cachepin.messages.fingerprint import is_new_position
from cachepin.messages.waiting import waiting_after
from cachepin.transcripts.lines import Position, read_rows, resume
from cachepin.transcripts.requests import Request, RequestLog
from cachepin.transcripts.rows import AgentResult, ContentBlock, Message, Row

_BOOKMARK_VERSION = 2
_LONGEST_NAME = 200
_LONGEST_CALL_SECONDS = 3600
_LATEST_TIME = 2**33
"""In the year 2242. A later time is damage."""


class _Meta(msgspec.Struct, rename="camel"):
    agent_type: str | None = None
    parent_agent_id: str | None = None


@dataclass
class Reading:
    """What a stretch of the file held."""

    calls: dict[str, Exchange] = field(default_factory=dict)
    sessions: dict[str, SessionFacts] = field(default_factory=dict)
    agents: list[AgentFacts] = field(default_factory=list)


class _Conversation(msgspec.Struct, gc=False):
    """One agent's place in the file."""

    session: str | None = None
    asked: float | None = None
    """When the last prompt or tool result was written, which is when the next request left."""
    message_id: str | None = None
    started: float = 0
    tools: list[str] = []
    """Those that the last reply called."""
    compacted: bool = False
    follows_compaction: bool = False


class _Bookmark(msgspec.Struct):
    """All that reading on needs to know of the rows so far. It holds no text of theirs."""

    version: int
    position: Position = msgspec.field(default_factory=Position)
    opened: float | None = None
    requests: RequestLog = msgspec.field(default_factory=RequestLog)
    conversations: dict[str, _Conversation] = {}
    sidechains: dict[str, str] = {}
    """The agent of each row, where the client gives subagents no id."""
    agent_types: dict[str, str] = {}
    """By the tool call that started the subagent."""
    cache_positions: int = 0
    last_block_type: str | None = None


def _open_bookmark(stored: bytes | None) -> _Bookmark:
    if stored is not None:
        with suppress(zlib.error, *BAD_JSON):
            bookmark = msgspec.msgpack.decode(zlib.decompress(stored), type=_Bookmark)
            if bookmark.version == _BOOKMARK_VERSION:
                return bookmark
    return _Bookmark(_BOOKMARK_VERSION)


class Transcript:
    def __init__(self, path: Path, bookmark: bytes | None = None) -> None:
        self.path = path
        self._own_agent = path.stem.removeprefix("agent-") if path.stem.startswith("agent-") else None
        self._own_session = path.stem
        for folder in path.parents[:3]:
            if folder.name == "subagents":
                self._own_session = folder.parent.name
        self._state = _open_bookmark(bookmark)

    @property
    def damaged(self) -> int:
        return self._state.position.damaged

    def bookmark(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self._state), level=1)

    def read(self) -> Iterator[Reading]:
        """From where the last reading stopped."""
        with self.path.open("rb") as file:
            if not resume(file, self._state.position):
                self._state = _open_bookmark(None)
            for rows in read_rows(file, self._state.position):
                yield self._take(rows)
        if self._own_agent:
            yield self._named_by_its_meta_file()

    def _take(self, rows: list[Row]) -> Reading:
        reading = Reading()
        for row in rows:
            if self._state.opened is None:
                self._state.opened = row.time
            if row.type == "assistant":
                self._take_reply(row, reading)
            elif row.type == "user":
                self._take_prompt(row, reading)
            elif row.type == "api-request":
                self._state.requests.take_request(row, self._state.cache_positions)
            elif row.type == "api-request-shape":
                self._state.requests.take_shape(row)
            elif row.type == "api-request-route":
                facts = self._session(row, reading)
                facts.provider = row.provider
                facts.credential = row.credential
            elif row.type == "permission-mode":
                self._session(row, reading).permission_mode = row.permission_mode
            elif row.subtype == "compact_boundary":
                self._conversation(self._agent(row)).compacted = True
            elif row.is_sidechain:
                self._agent(row)  # later rows may hang from this one
        return reading

    def _named_by_its_meta_file(self) -> Reading:
        reading = Reading()
        meta_file = self.path.with_suffix(".meta.json")
        if not meta_file.is_file():
            return reading
        with suppress(OSError, *BAD_JSON):
            meta = msgspec.json.decode(meta_file.read_text("utf-8-sig"), type=_Meta)
            for agent, conversation in self._state.conversations.items():
                if conversation.session is not None:
                    name = _short(meta.agent_type)
                    reading.agents.append(AgentFacts(conversation.session, agent, name, meta.parent_agent_id))
        return reading

    def _session(self, row: Row, reading: Reading) -> SessionFacts:
        session = row.session_id or self._own_session
        facts = reading.sessions.get(session)
        if facts is None:
            facts = SessionFacts(session, transcript=None if self._own_agent else str(self.path))
            reading.sessions[session] = facts
        facts.project = facts.project or row.cwd
        return facts

    def _agent(self, row: Row) -> str:
        named = row.agent_id or self._own_agent
        if named:
            return named
        if not row.is_sidechain:
            return MAIN
        # The oldest clients give a subagent no id, so the first row of its chain stands in.
        uuid = row.uuid or ""
        agent = self._state.sidechains.get(row.parent_uuid) if row.parent_uuid else None
        self._state.sidechains[uuid] = agent or f"sidechain-{uuid[:8]}".rstrip("-")
        return self._state.sidechains[uuid]

    def _conversation(self, agent: str) -> _Conversation:
        if agent not in self._state.conversations:
            self._state.conversations[agent] = _Conversation()
        return self._state.conversations[agent]

    def _count_blocks(self, message: Message) -> list[ContentBlock]:
        """Counts the positions that a breakpoint has to look back over, and gives the blocks."""
        state = self._state
        if not isinstance(message.content, list):
            state.cache_positions += 1
            state.last_block_type = None
            return []
        blocks = [block for block in message.content if isinstance(block, ContentBlock)]
        for block in blocks:
            if is_new_position(block.type, state.last_block_type):
                state.cache_positions += 1
            state.last_block_type = block.type
        return blocks

    def _take_prompt(self, row: Row, reading: Reading) -> None:
        agent = self._agent(row)
        blocks = self._count_blocks(row.message) if row.message else []
        self._conversation(agent).asked = row.time
        facts = self._session(row, reading)
        facts.permission_mode = row.permission_mode or facts.permission_mode
        result = row.tool_use_result
        if isinstance(result, AgentResult) and isinstance(result.agent_id, str):
            name = result.agent_type
            if not name and blocks:
                name = self._state.agent_types.pop(blocks[0].tool_use_id or "", None)
            reading.agents.append(AgentFacts(facts.session, result.agent_id, _short(name), agent))

    def _take_reply(self, row: Row, reading: Reading) -> None:
        agent = self._agent(row)
        message = row.message
        if message is None or message.model == "<synthetic>":
            return
        blocks = self._count_blocks(message)
        for block in blocks:
            agent_type = _short(getattr(block.input, "subagent_type", None))
            if agent_type and block.id:
                self._state.agent_types[block.id] = agent_type
        if message.usage is None:
            return
        message_id = message.id or row.request_id or row.uuid
        written = row.time or 0
        if message_id is None or not 0 < written < _LATEST_TIME:
            self._state.position.damaged += 1
            return
        conversation = self._conversation(agent)
        conversation.session = self._session(row, reading).session
        request = self._state.requests.requests.get(row.request_ref or "")
        if message_id != conversation.message_id:
            _begin_call(conversation, message_id, request, written)
        conversation.tools += [block.name or "" for block in blocks if block.type == "tool_use"]
        # A fork repeats its history under its own session id, with the old times and without the requests.
        is_older_than_the_file = written < (self._state.opened or 0)
        lacks_its_request = bool(row.request_ref) and request is None
        earlier_row = reading.calls.get(message_id)
        reading.calls[message_id] = Exchange(
            on_wire=False,
            session=conversation.session,
            agent=agent,
            started=earlier_row.started if earlier_row else conversation.started,
            duration=written - conversation.started,
            message_id=message_id,
            request_id=row.request_id,
            waiting=waiting_after(message.stop_reason, conversation.tools),
            model=(message.model or "")[:_LONGEST_NAME],
            requested_model=row.requested_model,
            client=row.version,
            usage=message.usage.as_usage(),
            prefix=self._state.requests.fingerprint(request) if request else None,
            compacted=conversation.follows_compaction,
            copied=row.forked_from is not None or is_older_than_the_file or lacks_its_request,
        )


def _begin_call(conversation: _Conversation, message_id: str, request: Request | None, written: float) -> None:
    asked = conversation.asked or written
    if request is not None and request.started is not None:
        asked = request.started
    is_plausible = 0 <= written - asked < _LONGEST_CALL_SECONDS
    conversation.started = asked if is_plausible else written
    conversation.message_id = message_id
    conversation.asked = None
    conversation.tools = []
    conversation.follows_compaction = conversation.compacted
    conversation.compacted = False


def _short(name: object) -> str | None:
    return str(name)[:_LONGEST_NAME] if name else None
