"""Gemma 4. Its arguments are like JSON, but keys are bare and strings stand between quote tokens.

<|tool_call>call:Read{path:<|"|>a.py<|"|>}<tool_call|>
"""

import json
import re

from cachepin.engine.conversation import Chat, join_paragraphs
from cachepin.engine.families.calls import call_with_json_arguments
from cachepin.engine.families.family import Call, Family, Schemas
from cachepin.engine.families.tagged import Syntax, TagPair

_QUOTE = '<|"|>'
_CALL = re.compile(r"\s*call:(?P<name>[^{\s]+)\s*(?P<arguments>\{.*\})\s*", re.DOTALL)
_BARE_KEY = re.compile(r"(?<=[{,])\s*(?P<key>[^{}\[\],:]+):")
_PYTHON_NONE = re.compile(r'\bNone\b(?!")')


def read_call(text: str, schemas: Schemas) -> Call | None:
    call = _CALL.fullmatch(text)
    if not call:
        return None
    has_open_string = call["arguments"].count(_QUOTE) % 2 == 1
    if has_open_string:
        return None
    return call_with_json_arguments(call["name"], _as_json(call["arguments"]))


def _as_json(arguments: str) -> str:
    parts = []
    in_string = False
    for part in arguments.split(_QUOTE):
        if in_string:
            parts.append(json.dumps(part))
        else:
            with_quoted_keys = _BARE_KEY.sub(_quoted_key, part)
            parts.append(_PYTHON_NONE.sub("null", with_quoted_keys))
        in_string = not in_string
    return "".join(parts)


def _quoted_key(match: re.Match[str]) -> str:
    return json.dumps(match["key"]) + ":"


def _arrange(chat: Chat) -> Chat:
    """Text before a call becomes thinking. The template would put it after the results, and end the turn there."""
    messages = []
    for message in chat.messages:
        if message.get("tool_calls"):
            thinking = join_paragraphs([message["reasoning_content"], message["content"]])
            messages.append({**message, "content": "", "reasoning_content": thinking})
        else:
            messages.append(message)
    return Chat(messages, chat.tools)


_SYNTAX = Syntax(
    read_call,
    call=TagPair("<|tool_call>", "<tool_call|>"),
    thinking=TagPair("<|channel>thought", "<channel|>"),
)
FAMILY = Family(
    marker="<|tool_call>",
    parser=_SYNTAX.parser,
    end_of_thinking="\n<channel|>",
    call_opening="<|tool_call>",
    arrange=_arrange,
)
