"""A template that writes no calls. Tools are described in the system text, and called as JSON between tags."""

import json

from cachepin.engine.families import qwen_json
from cachepin.engine.families.arrangements import list_tools
from cachepin.engine.families.family import Family
from cachepin.engine.families.tagged import Tags
from cachepin.engine.prompt.conversation import PARAGRAPH_BREAK, Chat
from cachepin.engine.request import Json

_HOW_TO_CALL = (
    'To use one, write <tool_call>{"name": "its name", "arguments": {...}}</tool_call> and wait for the result.'
)


def _arrange(chat: Chat) -> Chat:
    """Such a template knows only roles and text, so tools, calls and results all become text."""
    messages = []
    if chat.tools:
        messages.append({"role": "system", "content": f"{list_tools(chat.tools)}\n{_HOW_TO_CALL}"})
    for message in chat.messages:
        plain = _as_plain_message(message)
        # Many templates insist that roles take turns.
        if messages and messages[-1]["role"] == plain["role"]:
            messages[-1]["content"] += PARAGRAPH_BREAK + plain["content"]
        else:
            messages.append(plain)
    return Chat(messages, tools=[])


def _as_plain_message(message: Json) -> dict[str, str]:
    if message["role"] == "tool":
        return {"role": "user", "content": f"<tool_response>\n{message['content']}\n</tool_response>"}
    lines = []
    if message["content"]:
        lines.append(message["content"])
    for call in message.get("tool_calls", ()):
        function = json.dumps(call["function"], ensure_ascii=False)
        lines.append(f"<tool_call>{function}</tool_call>")
    plain = {"role": message["role"], "content": "\n".join(lines)}
    if message["role"] == "assistant":
        plain["reasoning_content"] = message["reasoning_content"]
    return plain


FAMILY = Family("plain", Tags((qwen_json.FORM,)), _arrange)
