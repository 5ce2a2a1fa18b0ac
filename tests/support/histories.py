"""Made-up transcripts in the shape of real ones: linked rows, one for each block, and records of the requests."""

import hashlib
import json
import random
import uuid

from tests.support.bodies import call, filler, result, text, tool
from tests.support.transcripts import chained, reply, row, write

CALLS = 100
_CODE = "".join(
    f'    {n}\tvalue = compute("item", {n * 7919 % 1000})  # a line of a source file\n' for n in range(2000)
)
_SHAPE = {"system": [text(filler("rules", 3000))], "tools": [tool(f"Tool{n}", 700) for n in range(20)]}
_PARAMS = {"model": "claude-sonnet-4-6", "max_tokens": 32_000, "betas": [f"feature-{n}-2026-01-01" for n in range(8)]}
_EVERY_ROW = {"isSidechain": False, "entrypoint": "cli", "userType": "external", "version": "2.1.358"}
_USAGE = {"server_tool_use": {"web_search_requests": 0}, "service_tier": "standard", "speed": "standard"}


def _hash(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _session_rows(number, chance, seconds_apart):
    session = f"session-{number}"
    at = number * seconds_apart
    context = 20_000
    records = [row("api-request-shape", at, session, shapeHash="shape", shape=_SHAPE)]

    def common():
        return {"session": session, "uuid": str(uuid.UUID(int=chance.getrandbits(128))), **_EVERY_ROW}

    rows = []
    spoken = []
    for turn in range(CALLS):
        gap = 400 if chance.random() < 0.03 else 15
        at += gap
        output = _CODE[: int(min(chance.expovariate(1 / 3700), 90_000))]
        message = {"role": "user", "content": [result(output, f"toolu_{turn}")]}
        asked = [row("user", at, message=message, toolUseResult={"stdout": output}, **common())]
        if turn % 2:
            asked.append(row("attachment", at, attachment={"type": "task_reminder"}, **common()))
        request = f"{number}-{turn}"
        tail = [_hash(number, turn, role) for role in ("assistant", "user")[not turn :]]
        history = {"base": f"{number}-{turn - 1}", "keep": turn * 2 - 1} if turn else {}
        records.append(row("api-request", at, session, id=request, shapeHash="shape", params=_PARAMS, tail=tail))
        records[-1] |= history
        read = context * (gap < 300)
        context += len(output) // 4
        step = {"input_tokens": 3, "cache_read_input_tokens": read, "cache_creation_input_tokens": context - read}
        usage = _USAGE | {"iterations": [step | {"output_tokens": 10, "type": "message"}]}
        ids = {"id": f"msg_{request}", "requestId": f"req_{request}", "requestRef": request}
        thinking = {"type": "thinking", "thinking": _CODE[:300], "signature": _hash(turn) * 6}
        blocks = (thinking, text(_CODE[:300]), call(id=f"toolu_{turn + 1}", file_path=_CODE[:200]))
        answer = [reply(at + 5, read, context - read, content=[one], usage=usage, **ids, **common()) for one in blocks]
        spoken += asked + answer
        rows += asked + records + answer
        records = []
    chained(*spoken)
    return rows


def write_history(numbers, seconds_apart=9000):
    """Gives the bytes written."""
    size = 0
    for number in numbers:
        rows = _session_rows(number, random.Random(number), seconds_apart)
        compact = (json.dumps(one, separators=(",", ":")).encode() + b"\n" for one in rows)
        size += write(*compact, name=f"session-{number}.jsonl").stat().st_size
    return size
