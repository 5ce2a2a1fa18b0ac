"""A Messages request in the form that chat templates take."""

import json
from typing import Any

from cachepin.engine.request import Json, Request, Tool
from cachepin.messages.content import as_blocks, split_system

_BREAK = "\n\n"


def chat_tools(request: Request) -> list[Json]:
    """A deferred tool is spelled out where it is loaded, so that loading it changes no earlier token."""
    return [_function(tool) for tool in request.tools or () if tool.input_schema is not None and not tool.defer_loading]


def _function(tool: Tool) -> Json:
    parameters = {"type": "object", "properties": {}} | (tool.input_schema or {})
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description or "", "parameters": parameters},
    }


def chat_messages(request: Request) -> list[Json]:
    tools, names = {tool.name: tool for tool in request.tools or ()}, dict[Any, str]()
    system = _text(split_system(request.system)[1], tools).strip()
    chat: list[Json] = [{"role": "system", "content": system}] if system else []
    for message in request.messages:
        blocks = as_blocks(message.content)
        if message.role == "assistant":
            chat.append(_assistant(blocks, tools))
            names |= {call["id"]: call["function"]["name"] for call in chat[-1].get("tool_calls", ())}
            continue
        for block in (block for block in blocks if block.get("type") == "tool_result"):
            call, content = block.get("tool_use_id"), _text(as_blocks(block.get("content")), tools)
            failed = "Error: " * bool(block.get("is_error"))
            chat.append(
                {"role": "tool", "tool_call_id": call, "name": names.get(call, ""), "content": failed + content}
            )
        text = _text([block for block in blocks if block.get("type") != "tool_result"], tools)
        after = chat[-1]["role"] if chat else None
        # A user turn of its own would make templates drop the thinking before it.
        is_aside = after == "tool" and (message.role == "system" or _is_reminder(text))
        if text and (after == "user" or is_aside):
            chat[-1]["content"] += _BREAK + text
        elif text or (message.role == "user" and after not in ("user", "tool")):
            chat.append({"role": "user", "content": text})
    return chat


def _is_reminder(text: str) -> bool:
    return text.startswith("<system-reminder>") and text.rstrip().endswith("</system-reminder>")


def _assistant(blocks: list[Json], tools: dict[str, Tool]) -> Json:
    thinking = "".join(str(block.get("thinking", "")) for block in blocks if block.get("type") == "thinking")
    spoken = _text([block for block in blocks if block.get("type") == "text"], tools)
    calls = [
        {
            "id": block.get("id"),
            "type": "function",
            "function": {"name": block["name"], "arguments": block.get("input") or {}},
        }
        for block in blocks
        if block.get("type") == "tool_use"
    ]
    return {"role": "assistant", "content": spoken, "reasoning_content": thinking} | (
        {"tool_calls": calls} if calls else {}
    )


def _text(blocks: list[Any], tools: dict[str, Tool]) -> str:
    return _BREAK.join(filter(None, (_block_text(block, tools) for block in blocks)))


def _block_text(block: Json, tools: dict[str, Tool]) -> str:
    match block:
        case {"type": "text", "text": str(text)} | {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return text
        case {"type": "tool_reference", "tool_name": name} if name in tools:
            return f"This tool can now be called: {json.dumps(_function(tools[name])['function'], ensure_ascii=False)}"
        case {"type": "image"}:
            return "[An image was attached here. This model cannot see images.]"
    return f"[A block of type {block.get('type')} was left out here. This model cannot read it.]"
