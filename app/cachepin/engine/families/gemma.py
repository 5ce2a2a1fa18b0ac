"""Gemma 4, whose arguments are like JSON with bare keys, and strings between quote tokens."""

import json
import re

from cachepin.engine.families.family import Call, Family, Schemas, json_call
from cachepin.engine.families.tagged import Tags
from cachepin.engine.request import Json

_QUOTE = '<|"|>'
_CALL = re.compile(r"\s*call:([^{\s]+)\s*(\{.*\})\s*", re.DOTALL)
_KEY = re.compile(r"(?<=[{,])\s*([^{}\[\],:]+):")


def read_call(text: str, schemas: Schemas) -> Call | None:
    if not (call := _CALL.fullmatch(text)) or call[2].count(_QUOTE) % 2:
        return None
    parts = (json.dumps(part) if index % 2 else _as_json(part) for index, part in enumerate(call[2].split(_QUOTE)))
    return json_call(f'{{"name": {json.dumps(call[1])}, "arguments": {"".join(parts)}}}')


def _as_json(structure: str) -> str:
    return re.sub(r"\bNone\b(?!\")", "null", _KEY.sub(lambda key: f"{json.dumps(key[1])}:", structure))


def _arrange(messages: list[Json], tools: list[Json]) -> tuple[list[Json], list[Json]]:
    """The template puts a turn's text after its results and ends the turn there, so text before a call is a thought."""
    return [
        message
        | {
            "content": "",
            "reasoning_content": "\n\n".join(filter(None, (message["reasoning_content"], message["content"]))),
        }
        if message.get("tool_calls")
        else message
        for message in messages
    ], tools


FAMILY = Family(
    sign="<|tool_call>",
    parser=Tags(read_call, ("<|tool_call>", "<tool_call|>"), ("<|channel>thought", "<channel|>")),
    end_of_thinking="\n<channel|>",
    call_opening="<|tool_call>",
    arrange=_arrange,
)
