"""Made-up sessions with subagents, shaped like those of a client that stamps every request."""

import random
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import httpx

from cachepin.simulator.prompt import Json
from cachepin.simulator.replies import say, use_tool

MODEL = "demo-coder"
_WORDS = ("parse", "the", "config", "and", "return", "a", "list", "of", "paths", "when", "tests", "fail", "retry")

_TOOL_TOKENS = 700
_SYSTEM_TOKENS = 6000
_QUESTION_TOKENS = 300
_TOOL_RESULT_TOKENS = (150, 300, 600, 1800)

_TURNS = 48
_SUBAGENT_TURNS = 3
_SUBAGENTS_AFTER_TURN = 7
_MORE_TOOLS_AFTER_TURN = 16

_BETAS = "claude-code-20250219,interleaved-thinking-2025-05-14"
# A token that comes and goes, to give "Stabilize beta header" something to do.
_OCCASIONAL_BETA = "cache-diagnosis-2026-04-07"
_OCCASIONAL_BETA_TURNS = range(5, _TURNS + 1, 8)


@dataclass(frozen=True)
class MadeUpRequest:
    headers: dict[str, str]
    body: Json


def _filler(chance: random.Random, tokens: int) -> str:
    words = tokens * 4 // 5  # a word and its space take about five characters, and a token four
    return " ".join(chance.choices(_WORDS, k=words))


def _tool(name: str) -> Json:
    description = _filler(random.Random(name), _TOOL_TOKENS)
    return {"name": name, "description": description, "input_schema": {"type": "object"}}


class _Conversation:
    def __init__(self, chance: random.Random, headers: dict[str, str], role: str) -> None:
        self._chance = chance
        self._headers = headers
        self._turns = 0
        self._version = f"2.1.170.{chance.getrandbits(12):03x}"
        self._instructions = _filler(random.Random(role), _SYSTEM_TOKENS)
        self._messages: list[Json] = [{"role": "user", "content": _filler(chance, _QUESTION_TOKENS)}]
        self.tools = [_tool(name) for name in ("Bash", "Edit", "Read", "Write")]

    def next_request(self) -> MadeUpRequest:
        self._turns += 1
        stamp = f"x-anthropic-billing-header: cc_version={self._version}; cch={self._chance.getrandbits(20):05x};"
        body = {
            "model": MODEL,
            "messages": list(self._messages),
            "system": [say(stamp), say(self._instructions)],
            "tools": list(self.tools),
            "max_tokens": 1024,
            "stream": True,
        }
        betas = _BETAS
        if self._turns in _OCCASIONAL_BETA_TURNS:
            betas += f",{_OCCASIONAL_BETA}"
        self._read_a_file()
        return MadeUpRequest(self._headers | {"anthropic-beta": betas}, body)

    def _read_a_file(self) -> None:
        call = use_tool("Read", file_path=f"part{len(self._messages)}.py")
        output = _filler(self._chance, self._chance.choice(_TOOL_RESULT_TOKENS))
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
        self._messages.append({"role": "assistant", "content": [call]})
        self._messages.append({"role": "user", "content": [result]})

    def subagent(self, role: str) -> "_Conversation":
        headers = self._headers | {
            "x-claude-code-agent-id": f"a{self._chance.getrandbits(64):016x}",
            "x-claude-code-agent-type": role,
        }
        parent = self._headers.get("x-claude-code-agent-id")
        if parent:
            headers["x-claude-code-parent-agent-id"] = parent
        return _Conversation(self._chance, headers, role)


def made_up_session(chance: random.Random) -> Iterator[MadeUpRequest]:
    session = uuid.UUID(int=chance.getrandbits(128))
    main = _Conversation(chance, {"x-claude-code-session-id": str(session)}, "main")
    for turn in range(1, _TURNS + 1):
        yield main.next_request()
        if turn == _SUBAGENTS_AFTER_TURN:
            yield from _subagent_requests(main)
        if turn == _MORE_TOOLS_AFTER_TURN:
            for name in ("get_issue", "list_pulls", "search_code"):
                main.tools.append(_tool(f"mcp__github__{name}"))


def _subagent_requests(main: _Conversation) -> Iterator[MadeUpRequest]:
    """Three subagents work side by side. Then the last of them starts one of its own."""
    subagents = [main.subagent(role) for role in ("Explore", "Explore", "Plan")]
    for _ in range(_SUBAGENT_TURNS):
        for subagent in subagents:
            yield subagent.next_request()
    nested = subagents[-1].subagent("Explore")
    for _ in range(_SUBAGENT_TURNS):
        yield nested.next_request()


def short_session(base_url: str, stamped: bool) -> bytes:
    """Sends one request with a question of its own, and gives the reply."""
    body = _Conversation(random.Random(), {}, "main").next_request().body
    marker = {"cache_control": {"type": "ephemeral"}}
    stamp, instructions = body["system"]
    body["system"] = [instructions | marker]
    if stamped:
        body["system"].insert(0, stamp)
    return httpx.post(f"{base_url}/v1/messages", json=body | marker, trust_env=False).content


def play_sessions(base_url: str, stop: threading.Event, pause: float = 0.6) -> None:
    chance = random.Random()
    with httpx.Client(base_url=base_url, trust_env=False, timeout=30) as client:
        while True:
            for request in made_up_session(chance):
                with suppress(httpx.HTTPError):  # the service may be restarting
                    client.post("/v1/messages", headers=request.headers, json=request.body)
                if stop.wait(pause):
                    return
