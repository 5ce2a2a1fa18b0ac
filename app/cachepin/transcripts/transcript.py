"""One transcript file, read from where the last reading stopped."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import msgspec

from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import AgentFacts, Exchange, SessionFacts
from cachepin.transcripts.requests import RequestLog
from cachepin.transcripts.rows import AgentResult, ContentBlock, Message, Row, decode_rows

LONGEST_LINE = 64 * 2**20
_CHUNK = 2**18
_RUNS = ("tool_use", "tool_result")
_LONGEST_NAME = 200
_LONGEST_CALL_SECONDS = 3600
_LATEST_TIME = 2**33


class _Meta(msgspec.Struct, rename="camel"):
    agent_type: str | None = None
    parent_agent_id: str | None = None


@dataclass
class Reading:
    """What a stretch of the file held."""

    calls: dict[str, Exchange] = field(default_factory=dict)
    sessions: dict[str, SessionFacts] = field(default_factory=dict)
    agents: list[AgentFacts] = field(default_factory=list)


@dataclass(slots=True)
class _Thread:
    """One agent's place in the file."""

    asked: float | None = None
    """When the last prompt or tool result was written, which is when the next request left."""
    message_id: str | None = None
    started: float = 0
    compacted: bool = False
    follows_compaction: bool = False


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._own_agent = path.stem.removeprefix("agent-") if path.stem.startswith("agent-") else None
        folders = path.parts[:-1]
        self._own_session = folders[folders.index("subagents") - 1] if "subagents" in folders[-3:] else path.stem
        self._start_over()

    def _start_over(self) -> None:
        self.damaged = 0
        self._offset, self._last_bytes = 0, b""
        self._opened: float | None = None
        self._requests = RequestLog()
        self._threads: dict[str, _Thread] = {}
        self._chains: dict[str | None, str] = {}
        self._agent_types: dict[str | None, str] = {}
        self._positions = 0
        self._last_block: str | None = None

    def read(self) -> Iterator[Reading]:
        """A file that was cut or rewritten is read again from its start."""
        with self.path.open("rb") as file:
            file.seek(self._offset - len(self._last_bytes))
            if file.read(len(self._last_bytes)) != self._last_bytes:
                self._start_over()
                file.seek(0)
            for lines in self._chunks(file):
                yield self._take(lines)

    def _chunks(self, file: BinaryIO) -> Iterator[list[Row]]:
        while chunk := file.read(_CHUNK) + file.readline(LONGEST_LINE):
            end = chunk.rfind(b"\n") + 1
            rows, damaged = decode_rows(chunk[:end] if end < len(chunk) else chunk)
            if len(chunk) - end >= LONGEST_LINE:
                while (rest := file.readline(_CHUNK)) and not rest.endswith(b"\n"):
                    pass
                damaged, self._offset, self._last_bytes = damaged + 1, file.tell(), b""
            elif end:
                self._offset, self._last_bytes = self._offset + end, chunk[max(0, end - 256) : end]
            self.damaged += damaged
            if 0 < len(chunk) - end < LONGEST_LINE:  # still being written: used if it is whole, and read again later
                yield rows + decode_rows(chunk[end:])[0]
                return
            yield rows

    def _take(self, rows: list[Row]) -> Reading:
        reading = Reading()
        for row in rows:
            if self._opened is None and row.timestamp:
                self._opened = row.timestamp.timestamp()
            if row.type == "assistant":
                self._take_reply(row, reading)
            elif row.type == "user":
                self._take_prompt(row, reading)
            elif row.type == "api-request":
                self._requests.take_request(row, self._positions)
            elif row.type == "api-request-shape":
                self._requests.take_shape(row)
            elif row.type == "api-request-route":
                facts = self._session(row, reading)
                facts.provider, facts.credential = row.provider, row.credential
            elif row.type == "permission-mode":
                self._session(row, reading).permission_mode = row.permission_mode
            elif row.subtype == "compact_boundary":
                self._thread(self._agent(row)).compacted = True
            elif row.is_sidechain:
                self._agent(row)
        if self._own_agent:
            reading.agents += self._meta(reading)
        return reading

    def _meta(self, reading: Reading) -> list[AgentFacts]:
        with suppress(OSError, ValueError, RecursionError):
            meta = msgspec.json.decode(self.path.with_suffix(".meta.json").read_text("utf-8-sig"), type=_Meta)
            name = meta.agent_type and meta.agent_type[:_LONGEST_NAME]
            owners = {(call.session, call.agent) for call in reading.calls.values()}
            return [AgentFacts(*owner, name, meta.parent_agent_id) for owner in owners]
        return []

    def _session(self, row: Row, reading: Reading) -> SessionFacts:
        session = row.session_id or self._own_session
        if (facts := reading.sessions.get(session)) is None:
            path = None if self._own_agent else str(self.path)
            facts = reading.sessions[session] = SessionFacts(session, transcript=path)
        facts.project = facts.project or row.cwd
        return facts

    def _agent(self, row: Row) -> str:
        if agent := row.agent_id or self._own_agent:
            return agent
        if not row.is_sidechain:
            return MAIN
        # The oldest clients give a subagent no id, so the first row of its chain stands in.
        root = self._chains.get(row.parent_uuid) if row.parent_uuid else None
        self._chains[row.uuid] = root or f"sidechain-{(row.uuid or '')[:8]}".rstrip("-")
        return self._chains[row.uuid]

    def _thread(self, agent: str) -> _Thread:
        return self._threads.get(agent) or self._threads.setdefault(agent, _Thread())

    def _blocks(self, message: Message) -> list[ContentBlock]:
        if type(message.content) is not list:
            self._positions, self._last_block = self._positions + 1, None
            return []
        blocks = [block for block in message.content if type(block) is ContentBlock]
        for block in blocks:
            self._positions += block.type != self._last_block or block.type not in _RUNS
            self._last_block = block.type
        return blocks

    def _take_prompt(self, row: Row, reading: Reading) -> None:
        agent, blocks = self._agent(row), self._blocks(row.message) if row.message else []
        self._thread(agent).asked = row.timestamp.timestamp() if row.timestamp else None
        facts = self._session(row, reading)
        facts.permission_mode = row.permission_mode or facts.permission_mode
        if type(result := row.tool_use_result) is AgentResult and isinstance(result.agent_id, str):
            name = result.agent_type or (self._agent_types.pop(blocks[0].tool_use_id, None) if blocks else None)
            reading.agents.append(AgentFacts(facts.id, result.agent_id, name and str(name)[:_LONGEST_NAME], agent))

    def _take_reply(self, row: Row, reading: Reading) -> None:
        agent, message = self._agent(row), row.message
        if message is None or message.model == "<synthetic>":
            return
        for block in self._blocks(message):
            if kind := getattr(block.input, "subagent_type", None):
                self._agent_types[block.id] = kind
        message_id = message.id or row.request_id or row.uuid
        if message.usage is None:
            return
        written = row.timestamp.timestamp() if row.timestamp else 0
        if message_id is None or not 0 < written < _LATEST_TIME:
            self.damaged += 1
            return
        thread = self._thread(agent)
        request = self._requests.requests.get(row.request_ref) if row.request_ref else None
        if message_id != thread.message_id:
            asked = (request and request.started) or thread.asked or written
            thread.started = asked if 0 <= written - asked < _LONGEST_CALL_SECONDS else written
            thread.message_id, thread.asked = message_id, None
            thread.follows_compaction, thread.compacted = thread.compacted, False
        earlier = reading.calls.get(message_id)
        reading.calls[message_id] = Exchange(
            on_wire=False,
            session=self._session(row, reading).id,
            agent=agent,
            started=earlier.started if earlier else thread.started,
            duration=written - thread.started,
            message_id=message_id,
            model=(message.model or "")[:_LONGEST_NAME],
            requested_model=row.requested_model,
            client=row.version,
            usage=message.usage.as_usage(),
            prefix=request and request.prefix,
            compacted=thread.follows_compaction,
            # A fork repeats its history under its own session id, with the old times.
            copied=row.forked_from is not None
            or written < (self._opened or 0)
            or bool(row.request_ref and not request),
        )
