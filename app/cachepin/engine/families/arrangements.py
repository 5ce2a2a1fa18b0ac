"""Ways to adapt a conversation to what a template can show."""

import json

from cachepin.engine.prompt.conversation import Chat
from cachepin.engine.request import Json
from cachepin.engine.tool_calls.schemas import within


def list_tools(tools: list[Json]) -> str:
    listing = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    return f"You have these tools:\n{listing}"


def with_tools_in_the_system_text(example: str, chat: Chat) -> Chat:
    """For a template that writes calls, but does not list the tools."""
    if not chat.tools:
        return chat
    listing = f"{list_tools(chat.tools)}\nTo use one, write {example} and wait for the result."
    if chat.messages[0]["role"] != "system":
        return Chat([{"role": "system", "content": listing}, *chat.messages], [])
    system, *others = chat.messages
    return Chat([{**system, "content": f"{listing}\n\n{system['content']}"}, *others], [])


def with_every_parameter_described(chat: Chat) -> Chat:
    """For a template that fails on one without a description or a type."""
    tools = []
    for tool in chat.tools:
        parameters = tool["function"]["parameters"]
        described = {}
        for name, schema in parameters["properties"].items():
            described[name] = {"type": "string", "description": "", **within(schema, {})}
        function = {**tool["function"], "parameters": {**parameters, "properties": described}}
        tools.append({**tool, "function": function})
    return Chat(chat.messages, tools)


def with_one_call_a_turn(chat: Chat) -> Chat:
    """Each is followed by its result. Only the first turn has the text."""
    results = {message["tool_call_id"]: message for message in chat.messages if message["role"] == "tool"}
    messages = []
    for message in chat.messages:
        if message["role"] != "tool" and not message.get("tool_calls"):
            messages.append(message)
        for index, call in enumerate(message.get("tool_calls", ())):
            words = {"content": "", "reasoning_content": ""} if index else {}
            messages.append({**message, **words, "tool_calls": [call]})
            if call["id"] in results:
                messages.append(results[call["id"]])
    return Chat(messages, chat.tools)


def with_escaped_arguments(quote: str, chat: Chat) -> Chat:
    """For a template that puts a string between quotes as it is."""
    escapes = str.maketrans({"\\": "\\\\", "\n": "\\n", "\r": "\\r", quote: f"\\{quote}"})

    def escaped(call: Json) -> Json:
        arguments = dict(call["function"]["arguments"])
        for key, value in arguments.items():
            arguments[key] = value.translate(escapes) if isinstance(value, str) else value
        return {**call, "function": {**call["function"], "arguments": arguments}}

    messages = []
    for message in chat.messages:
        calls = [escaped(call) for call in message.get("tool_calls", ())]
        messages.append({**message, "tool_calls": calls} if calls else message)
    return Chat(messages, chat.tools)
