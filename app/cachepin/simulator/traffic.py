"""Made-up sessions with subagents, shaped like those of a client that stamps every request."""

import random
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from cachepin.simulator.prompt import Json
from cachepin.simulator.server import say, use_tool

MODEL = "demo-coder"
_WORDS = ("parse", "the", "config", "and", "return", "a", "list", "of", "paths", "when", "tests", "fail", "retry")
_BETAS = "claude-code-20250219,interleaved-thinking-2025-05-14"


def _filler(chance: random.Random, tokens: int) -> str:
    return " ".join(chance.choices(_WORDS, k=tokens * 4 // 5))


def _tool(name: str) -> Json:
    return {"name": name, "description": _filler(random.Random(name), 700), "input_schema": {"type": "object"}}


@dataclass
class _Conversation:
    chance: random.Random
    headers: dict[str, str]
    role: str
    tools: list[Json] = field(default_factory=lambda: [_tool(name) for name in ("Bash", "Edit", "Read", "Write")])
    messages: list[Json] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._suffix = f"{self.chance.getrandbits(12):03x}"
        self.messages.append({"role": "user", "content": _filler(self.chance, 300)})

    def turn(self) -> tuple[dict[str, str], Json]:
        stamp = f"x-anthropic-billing-header: cc_version=2.1.170.{self._suffix}; cch={self.chance.getrandbits(20):05x};"
        system = [say(stamp), say(_filler(random.Random(self.role), 6000))]
        body = {"model": MODEL, "messages": list(self.messages), "system": system, "tools": list(self.tools)}
        call = use_tool("Read", file_path=f"part{len(self.messages)}.py")
        output = _filler(self.chance, self.chance.choice((150, 300, 600, 1800)))
        self.messages.append({"role": "assistant", "content": [call]})
        self.messages.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": output}]}
        )
        betas = _BETAS + (",cache-diagnosis-2026-04-07" if len(self.messages) % 16 == 11 else "")
        return self.headers | {"anthropic-beta": betas}, body | {"max_tokens": 1024, "stream": True}

    def subagent(self, role: str) -> "_Conversation":
        headers = self.headers | {
            "x-claude-code-agent-id": f"a{self.chance.getrandbits(64):016x}",
            "x-claude-code-agent-type": role,
        }
        if parent := self.headers.get("x-claude-code-agent-id"):
            headers["x-claude-code-parent-agent-id"] = parent
        return _Conversation(self.chance, headers, role)


def made_up_session(chance: random.Random) -> Iterator[tuple[dict[str, str], Json]]:
    """Headers and bodies, in order."""
    main = _Conversation(chance, {"x-claude-code-session-id": str(uuid.UUID(int=chance.getrandbits(128)))}, "main")
    for turn in range(48):
        yield main.turn()
        if turn == 6:
            helpers = [main.subagent("Explore"), main.subagent("Explore"), main.subagent("Plan")]
            yield from (helper.turn() for _ in range(3) for helper in helpers)
            nested = helpers[-1].subagent("Explore")
            yield from (nested.turn() for _ in range(3))
        if turn == 15:
            main.tools += [_tool(f"mcp__github__{name}") for name in ("get_issue", "list_pulls", "search_code")]


def short_session(base_url: str, stamped: bool) -> bytes:
    """One request with a prompt of its own, and the reply to it."""
    body = _Conversation(random.Random(), {}, "main").turn()[1]
    marker = {"cache_control": {"type": "ephemeral"}}
    body["system"] = [*body["system"][:stamped], body["system"][1] | marker]
    return httpx.post(f"{base_url}/v1/messages", json=body | marker, trust_env=False).content


def play_sessions(base_url: str, stop: threading.Event, pause: float = 0.6) -> None:
    chance = random.Random()
    with httpx.Client(base_url=base_url, trust_env=False, timeout=30) as client:
        while True:
            for headers, body in made_up_session(chance):
                with suppress(httpx.HTTPError):  # the service may be restarting
                    client.post("/v1/messages", headers=headers, json=body)
                if stop.wait(pause):
                    return
