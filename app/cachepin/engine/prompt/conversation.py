"""A Messages request in the form that chat templates take."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from cachepin.engine.request import Json, Request, Role, Tool
from cachepin.messages.content import as_blocks, split_system
from cachepin.messages.reminders import as_reminder, is_reminder

PARAGRAPH_BREAK = "\n\n"

_ToolsByName = dict[str, Tool]


class Chat(NamedTuple):
    messages: list[Json]
    tools: list[Json]


def as_chat(request: Request) -> Chat:
    return Chat(_chat_messages(request), _chat_tools(request))


def join_paragraphs(texts: Iterable[str | None]) -> str:
    return PARAGRAPH_BREAK.join(text for text in texts if text)


def _chat_tools(request: Request) -> list[Json]:
    """A deferred tool is described later, at the point where it is loaded, so that no earlier token changes."""
    tools = []
    for tool in request.tools or ():
        if tool.input_schema is not None and not tool.defer_loading:
            tools.append({"type": "function", "function": _as_function(tool)})
    return tools


def _as_function(tool: Tool) -> Json:
    schema = tool.input_schema or {}
    return {
        "name": tool.name,
        "description": tool.description or "",
        "parameters": {"type": "object", "properties": {}, **schema},
    }


def _chat_messages(request: Request) -> list[Json]:
    tools = {tool.name: tool for tool in request.tools or ()}
    messages: list[Json] = []

    _stamp, system_blocks = split_system(request.system)
    system = _text_of(system_blocks, tools).strip()
    if system:
        messages.append({"role": "system", "content": system})

    names_by_call_id: dict[Any, str] = {}
    for message in request.messages:
        blocks = as_blocks(message.content)
        if message.role is Role.ASSISTANT:
            messages.append(_assistant_message(blocks, tools))
            for call in _of_type(blocks, "tool_use"):
                names_by_call_id[call.get("id")] = call["name"]
        else:
            for result in _of_type(blocks, "tool_result"):
                messages.append(_tool_message(result, names_by_call_id, tools))
            others = [block for block in blocks if block.get("type") != "tool_result"]
            _add_user_text(messages, _text_of(others, tools), message.role)
    return messages


def _assistant_message(blocks: list[Json], tools: _ToolsByName) -> Json:
    thoughts = [str(block.get("thinking", "")) for block in _of_type(blocks, "thinking")]
    message: Json = {
        "role": "assistant",
        "content": _text_of(_of_type(blocks, "text"), tools),
        "reasoning_content": "".join(thoughts),
    }
    calls = [_as_call(block) for block in _of_type(blocks, "tool_use")]
    if calls:
        message["tool_calls"] = calls
    return message


def _as_call(block: Json) -> Json:
    function = {"name": block["name"], "arguments": block.get("input") or {}}
    return {"id": block.get("id"), "type": "function", "function": function}


def _tool_message(result: Json, names_by_call_id: dict[Any, str], tools: _ToolsByName) -> Json:
    call_id = result.get("tool_use_id")
    content = _text_of(as_blocks(result.get("content")), tools)
    if result.get("is_error"):
        content = f"Error: {content}"
    return {"role": "tool", "tool_call_id": call_id, "name": names_by_call_id.get(call_id, ""), "content": content}


def _add_user_text(messages: list[Json], text: str, role: Role) -> None:
    """Adds the text of a user's message, or of a system message in mid-conversation."""
    previous_role = messages[-1]["role"] if messages else None
    if not text:
        # The model still needs a turn to answer.
        if role is Role.USER and previous_role not in ("user", "tool"):
            messages.append({"role": "user", "content": ""})
        return

    # A note that follows a tool's result joins that result. As a user's turn of its own, it would make
    # templates drop the thinking before it, and so change the prefix.
    is_note = role is Role.SYSTEM or is_reminder(text)
    if role is Role.SYSTEM and not is_reminder(text):
        text = as_reminder(text)
    if previous_role == "user" or (previous_role == "tool" and is_note):
        messages[-1]["content"] += PARAGRAPH_BREAK + text
    else:
        messages.append({"role": "user", "content": text})


def _of_type(blocks: list[Json], block_type: str) -> list[Json]:
    return [block for block in blocks if block.get("type") == block_type]


def _text_of(blocks: list[Json], tools: _ToolsByName) -> str:
    return join_paragraphs(_text_of_block(block, tools) for block in blocks)


def _text_of_block(block: Json, tools: _ToolsByName) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return text
        case {"type": "tool_reference", "tool_name": name} if name in tools:
            description = json.dumps(_as_function(tools[name]), ensure_ascii=False)
            return f"This tool can now be called: {description}"
        case {"type": "tool_addition" | "tool_removal" as change, "tool": {"name": name}}:
            return f"Tool {'added' if change == 'tool_addition' else 'removed'}: {name}"
        case {"type": "image"}:
            return "[An image was attached here. This model cannot see images.]"
        case _:
            return f"[A block of type {block.get('type')} was left out here. This model cannot read it.]"
