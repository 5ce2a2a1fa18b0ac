"""Any other template. Tools are described in the system text, and called as JSON between tags."""

import json
from dataclasses import replace
from itertools import groupby

from cachepin.engine.families import qwen_json
from cachepin.engine.request import Json

_HOW = 'To use one, write <tool_call>{"name": "its name", "arguments": {...}}</tool_call> and wait for the result.'


def _arrange(messages: list[Json], tools: list[Json]) -> tuple[list[Json], list[Json]]:
    listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    turns = [("system", f"You have these tools:\n{listing}\n{_HOW}")] * bool(tools) + list(map(_as_text, messages))
    merged = groupby(turns, key=lambda turn: turn[0])
    return [{"role": role, "content": "\n\n".join(text for _, text in group)} for role, group in merged], []


def _as_text(message: Json) -> tuple[str, str]:
    if message["role"] == "tool":
        return "user", f"<tool_response>\n{message['content']}\n</tool_response>"
    calls = (json.dumps(call["function"], ensure_ascii=False) for call in message.get("tool_calls", ()))
    return message["role"], "\n".join(
        filter(None, (message["content"], *(f"<tool_call>{one}</tool_call>" for one in calls)))
    )


FAMILY = replace(qwen_json.FAMILY, sign="", arrange=_arrange)
