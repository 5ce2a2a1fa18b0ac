"""Mistral Small, Ministral and Devstral. Nothing but the end of its JSON ends a call.

[TOOL_CALLS]Read[ARGS]{"path": "a.py"}
"""

import re
from dataclasses import replace

import xxhash

from cachepin.engine.families.family import Family
from cachepin.engine.families.tagged import TagPair, Tags
from cachepin.engine.prompt.conversation import PARAGRAPH_BREAK, Chat
from cachepin.engine.request import Json
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.literal_arguments import LiteralArguments
from cachepin.engine.tool_calls.patterns import literal

_ID = "[a-zA-Z0-9]{9}"
_ID_AT_THE_END = re.compile(f"{_ID}$")
_THINKING = TagPair("[THINK]", "[/THINK]")


def _short_id(call_id: object) -> str:
    """An id that the model wrote is at the end of ours, so the echo of its call has not changed."""
    found = _ID_AT_THE_END.search(str(call_id))
    return found.group() if found else xxhash.xxh3_64_hexdigest(str(call_id).encode())[:9]


def _arrange(chat: Chat) -> Chat:
    """The templates insist that the user and the assistant take turns, and do not count calls or results."""
    messages: list[Json] = []
    for message in chat.messages:
        if message["role"] == "user" and messages and messages[-1]["role"] == "tool":
            messages[-1]["content"] += PARAGRAPH_BREAK + message["content"]
        elif message["role"] == "tool":
            messages.append({**message, "tool_call_id": _short_id(message["tool_call_id"])})
        elif message["role"] == "assistant":
            messages.append(_assistant_message(message))
        else:
            messages.append(message)
    return Chat(messages, chat.tools)


def _assistant_message(message: Json) -> Json:
    thinking = message.get("reasoning_content")
    content = _THINKING.opening + thinking + _THINKING.closing if thinking else ""
    content += message["content"]
    if "tool_calls" not in message:
        return {"role": "assistant", "content": content or " "}
    calls = [{**call, "id": _short_id(call["id"])} for call in message["tool_calls"]]
    return {"role": "assistant", "content": content, "tool_calls": calls}


_FORM = Form(opening="[TOOL_CALLS]", before_name="", after_name=literal("[ARGS]"), arguments=LiteralArguments())
_FORM_WITH_IDS = replace(_FORM, after_name=f"{literal('[CALL_ID]')}(?P<id>{_ID}){_FORM.after_name}")
FAMILY = Family("Mistral", Tags((_FORM,), _THINKING, _THINKING.closing), _arrange)
WITH_IDS = Family("Mistral Small 3.2", Tags((_FORM_WITH_IDS,), _THINKING, _THINKING.closing), _arrange)
