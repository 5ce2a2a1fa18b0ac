"""Turns one transcript's rows into exchanges."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import zstandard

from cachepin.errors import BAD_JSON
from cachepin.messages.additions import ATTACHMENTS, Added
from cachepin.messages.caller import MAIN
from cachepin.messages.choices import Choice
from cachepin.messages.exchange import SUBSCRIPTION, AgentFacts, Compaction, Exchange, Link, SessionFacts
from cachepin.messages.failures import Failure
from cachepin.messages.listing import Item, ItemKind, Listing, Use
from cachepin.messages.running_total import RunningTotal
from cachepin.messages.verdict import verdict_in
from cachepin.messages.waiting import Waiting, waiting_after
from cachepin.transcripts import notes
from cachepin.transcripts.conversation import AgentPosition, Reply
from cachepin.transcripts.failures import failure_in
from cachepin.transcripts.lines import Position, read_rows, resume
from cachepin.transcripts.listings import LISTING_ATTACHMENTS, ListingLog
from cachepin.transcripts.requests import RequestLog
from cachepin.transcripts.rows import AgentResult, Attachment, ContentBlock, Message, Row, as_refusal
from cachepin.transcripts.running_totals import RunLog
from cachepin.transcripts.thread import Thread

_BOOKMARK_VERSION = 6
_LONGEST_NAME = 200
_CALLS_PER_READING = 200
"""It bounds the memory that a long file takes."""
_LATEST_TIME = 2**33
"""In the year 2242. A later time is damage."""


class _Meta(msgspec.Struct, rename="camel"):
    agent_type: str | None = None
    parent_agent_id: str | None = None


@dataclass
class Reading:
    """What a stretch of the file held."""

    calls: list[Exchange] = field(default_factory=list)
    sessions: dict[str, SessionFacts] = field(default_factory=dict)
    agents: list[AgentFacts] = field(default_factory=list)
    compactions: list[Compaction] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    skill_uses: list[Use] = field(default_factory=list)
    running_totals: list[RunningTotal] = field(default_factory=list)
    resume_points: list[tuple[str, Link]] = field(default_factory=list)
    """The rows that another file may go on from, each with the reply that it hangs from."""


class _LastRow(msgspec.Struct, gc=False):
    """Of a reply. It has the whole usage."""

    row: Row
    message: Message
    written: float
    session: str
    agent: str
    reply: Reply


class _Bookmark(msgspec.Struct):
    """All that reading on needs to know of the rows so far. It holds no text of theirs."""

    version: int
    position: Position = msgspec.field(default_factory=Position)
    opened: float | None = None
    requests: RequestLog = msgspec.field(default_factory=RequestLog)
    runs: RunLog = msgspec.field(default_factory=RunLog)
    listed: ListingLog = msgspec.field(default_factory=ListingLog)
    thread: Thread = msgspec.field(default_factory=Thread)
    conversations: dict[str, AgentPosition] = {}
    sidechains: dict[str, str] = {}
    """The agent of each row, where the client gives subagents no id."""
    agent_types: dict[str, str] = {}
    """By the tool call that started the subagent."""


def _open_bookmark(stored: bytes | None) -> _Bookmark:
    if stored is not None:
        with suppress(zstandard.ZstdError, *BAD_JSON):
            bookmark = msgspec.msgpack.decode(zstandard.decompress(stored), type=_Bookmark)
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
        self._reading = Reading()
        self._last_rows: dict[Link, _LastRow] = {}
        self._were_last: set[Link] = set()
        """Each agent's latest reply, when this reading began."""

    @property
    def damaged(self) -> int:
        return self._state.position.damaged

    def bookmark(self) -> bytes:
        return zstandard.compress(msgspec.msgpack.encode(self._state), level=1)

    def read(self) -> Iterator[Reading]:
        """From where the last reading stopped."""
        with self.path.open("rb") as file:
            if not resume(file, self._state.position):
                self._state = _open_bookmark(None)
            self._were_last = self._latest_replies()
            for rows in read_rows(file, self._state.position):
                for row in rows:
                    self._take(row)
                if len(self._last_rows) >= _CALLS_PER_READING:
                    yield self._finish_reading()
        if self._own_agent:
            self._reading.agents += self._named_by_its_meta_file()
        yield self._finish_reading()

    def _finish_reading(self) -> Reading:
        reading = self._reading
        reading.calls = list(map(self._as_exchange, self._last_rows.values()))
        # A conversation is taken up again where a turn ended, or where its file does.
        turn_ends = {call.link for call in reading.calls if call.waiting is Waiting.USER and call.link}
        latest = self._latest_replies()
        reading.resume_points += self._state.thread.rows_of(turn_ends | self._were_last | latest)
        self._state.thread.forget_old_rows()
        self._state.requests.forget_old_requests()
        self._reading = Reading()
        self._last_rows = {}
        self._were_last = latest
        return reading

    def _take(self, row: Row) -> None:
        state = self._state
        time = row.time
        if state.opened is None:
            state.opened = time
        if time is not None and state.runs.latest_time < time < _LATEST_TIME:
            self._reading.running_totals += state.runs.take_time(time)
        if row.is_api_error_message or row.subtype == "api_error":
            self._take_failure(row)
        link = state.thread.link_of(row.parent_uuid or row.logical_parent_uuid)
        if row.type == "assistant":
            link = self._take_reply(row, time or 0, link)
        elif row.type == "user":
            self._take_prompt(row, time)
        elif row.type.startswith("api-request"):
            self._take_record(row)
        elif row.attachment is not None:
            self._take_attachment(row, row.attachment)
        elif row.type == "permission-mode":
            self._session(row).permission_mode = row.permission_mode
        elif row.type == "cost-state":
            self._reading.running_totals += state.runs.take_total(row, self._session(row).session)
        elif row.subtype == "compact_boundary":
            self._take_compaction(row)
        elif row.subtype == "local_command":
            self._take_command(row, self._agent(row))
        elif row.is_sidechain:
            self._agent(row)  # later rows may hang from this one
        state.thread.add(row.uuid, link)

    def _take_failure(self, row: Row) -> None:
        facts = self._session(row)
        time = _sound_time(row)
        failure = failure_in(row, facts.session, time) if time else None
        if failure is None:
            return
        self._reading.failures.append(failure)
        if failure.reached:
            facts.credential = facts.credential or SUBSCRIPTION

    def _take_attachment(self, row: Row, attachment: Attachment) -> None:
        agent = self._agent(row)
        self._conversation(agent).added |= ATTACHMENTS.get(attachment.type or "", 0)
        if agent == MAIN and attachment.type in LISTING_ATTACHMENTS:
            self._add_listing(row, self._state.listed.take_attachment(attachment))

    def _add_listing(self, row: Row, items: list[Item]) -> None:
        if items and (time := _sound_time(row)):
            self._reading.listings.append(Listing(self._session(row).session, time, items))

    def _add_skill_use(self, row: Row, name: str) -> None:
        if time := _sound_time(row):
            self._reading.skill_uses.append(Use(self._session(row).session, ItemKind.SKILL, name, time))

    def _take_record(self, row: Row) -> None:
        if row.type == "api-request-route":
            facts = self._session(row)
            facts.provider = row.provider
            facts.credential = row.credential
        else:
            self._state.requests.take(row)

    def _take_compaction(self, row: Row) -> None:
        agent = self._agent(row)
        conversation = self._conversation(agent)
        conversation.compacted = True
        if row.time is not None:
            conversation.compacted_at = row.time
            self._reading.compactions.append(Compaction(self._session(row).session, agent, row.time))

    def _take_command(self, row: Row, agent: str) -> None:
        """A command and its output are system rows in some clients, and prompts in others."""
        text = notes.opening_text(row)
        if command := notes.command_typed(text):
            self._add_skill_use(row, command)
        if notes.is_a_login(text):
            self._conversation(agent).added |= Added.LOGIN.value
        for setting, value in notes.settings_chosen(text):
            self._reading.choices.append(Choice(self._session(row).session, setting.value, value, row.time or 0))

    def _latest_replies(self) -> set[Link]:
        return {one.reply.link for one in self._state.conversations.values() if one.reply is not None}

    def _named_by_its_meta_file(self) -> Iterator[AgentFacts]:
        meta_file = self.path.with_suffix(".meta.json")
        if not meta_file.is_file():
            return
        with suppress(OSError, *BAD_JSON):
            meta = msgspec.json.decode(meta_file.read_text("utf-8-sig"), type=_Meta)
            for agent, conversation in self._state.conversations.items():
                if conversation.session is not None:
                    yield AgentFacts(conversation.session, agent, _short(meta.agent_type), meta.parent_agent_id)

    def _session(self, row: Row) -> SessionFacts:
        session = row.session_id or self._own_session
        facts = self._reading.sessions.get(session)
        if facts is None:
            facts = SessionFacts(session, transcript=None if self._own_agent else str(self.path))
            self._reading.sessions[session] = facts
        if not facts.project:
            facts.project = row.cwd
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

    def _conversation(self, agent: str) -> AgentPosition:
        if agent not in self._state.conversations:
            self._state.conversations[agent] = AgentPosition()
        return self._state.conversations[agent]

    def _take_prompt(self, row: Row, time: float | None) -> None:
        agent = self._agent(row)
        blocks = self._state.requests.count_blocks(row.message) if row.message else []
        conversation = self._conversation(agent)
        conversation.asked = time
        if not blocks or blocks[0].type != "tool_result":
            conversation.was_prompted = True
            self._take_command(row, agent)
        facts = self._session(row)
        facts.permission_mode = row.permission_mode or facts.permission_mode
        result = row.tool_use_result
        if isinstance(result, AgentResult) and isinstance(result.agent_id, str):
            name = result.agent_type
            if not name and blocks:
                name = self._state.agent_types.pop(blocks[0].tool_use_id or "", None)
            self._reading.agents.append(AgentFacts(facts.session, result.agent_id, _short(name), agent))

    def _take_reply(self, row: Row, written: float, follows: Link | None) -> Link | None:
        """Gives the reply that later rows hang from."""
        agent = self._agent(row)
        message = row.message
        if row.is_api_error_message:
            self._conversation(agent).added |= notes.what_was_refused(notes.opening_text(row))
        if message is None or message.model == "<synthetic>":
            return follows
        blocks = self._state.requests.count_blocks(message)
        for block in blocks:
            if block.type == "tool_use":
                self._take_tool_call(row, block)
        if message.usage is None:
            return follows
        message_id = message.id or row.request_id or row.uuid
        if message_id is None or not 0 < written < _LATEST_TIME:
            self._state.position.damaged += 1
            return follows
        conversation = self._conversation(agent)
        prompt = message.usage.prompt
        if conversation.is_kept_reply(prompt, written):
            return follows
        conversation.session = self._session(row).session
        reply = conversation.reply_that_goes_on(row, message, message_id)
        if reply is None:
            request = self._state.requests.find(row.request_ref)
            sent = request.started if request else None
            reply = conversation.begin_reply(Link(message_id, written), follows, row.request_id, sent)
            reply.branch = row.git_branch[:_LONGEST_NAME] if isinstance(row.git_branch, str) else ""
            if request and agent == MAIN:
                shape = self._state.requests.shapes.get(request.shape_hash or "")
                self._add_listing(row, self._state.listed.take_shape(request.shape_hash, shape))
        elif reply.prompt and not prompt and not message.usage.output_tokens:
            return reply.link  # zeros after real counts are placeholders
        reply.prompt = prompt
        for block in blocks:
            if block.type == "tool_use":
                reply.tools.append((block.name or "")[:_LONGEST_NAME])
            elif block.type == "fallback":
                reply.handovers.append(as_refusal(block.trigger))
        if message.stop_reason and (message.usage.output_tokens or not message.content):
            reply.has_ended = True
        if message.diagnostics is not None:
            reply.verdict = verdict_in(message.diagnostics) or reply.verdict
        self._last_rows[reply.link] = _LastRow(row, message, written, conversation.session, agent, reply)
        return reply.link

    def _take_tool_call(self, row: Row, block: ContentBlock) -> None:
        agent_type = getattr(block.input, "subagent_type", None)
        if agent_type and block.id:
            self._state.agent_types[block.id] = str(agent_type)[:_LONGEST_NAME]
        skill = getattr(block.input, "skill", None) if block.name == "Skill" else None
        if isinstance(skill, str):
            self._add_skill_use(row, skill.strip().removeprefix("/")[:_LONGEST_NAME])

    def _as_exchange(self, last: _LastRow) -> Exchange:
        row = last.row
        reply = last.reply
        assert last.message.usage is not None
        request = self._state.requests.find(row.request_ref)
        # A fork repeats its history under its own session id, with the old times and without the requests.
        is_older_than_the_file = last.written < (self._state.opened or 0)
        lacks_its_request = bool(row.request_ref) and request is None
        return Exchange(
            on_wire=False,
            session=last.session,
            agent=last.agent,
            started=reply.started,
            duration=last.written - reply.started,
            message_id=reply.link.message_id,
            link=reply.link,
            follows=reply.follows,
            request_id=row.request_id,
            waiting=waiting_after(last.message.stop_reason, reply.tools),
            tools=reply.tools,
            model=(last.message.usage.fallback_model or last.message.model or "")[:_LONGEST_NAME],
            requested_model=row.requested_model,
            client=row.version,
            effort=_short(row.effort),
            verdict=reply.verdict,
            usage=last.message.usage.as_usage(last.message.refusal, reply.handovers),
            prefix=self._state.requests.fingerprint(request) if request else None,
            compacted=reply.compacted,
            added=reply.added,
            branch=reply.branch,
            unfinished=not reply.has_ended,
            copied=row.forked_from is not None or is_older_than_the_file or lacks_its_request,
        )


def _sound_time(row: Row) -> float | None:
    time = row.time
    return time if time is not None and 0 < time < _LATEST_TIME else None


def _short(name: object) -> str | None:
    return str(name)[:_LONGEST_NAME] if name else None
