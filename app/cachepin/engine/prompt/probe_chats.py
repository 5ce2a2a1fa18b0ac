"""The made-up conversations from which a template is learnt."""

from collections.abc import Callable

from cachepin.engine.prompt.conversation import Chat
from cachepin.engine.request import Json

Render = Callable[[Chat], str]
"""Empty where the template refuses the conversation."""

QUESTION = "probe-question"
THOUGHT = "probe-thought"
ANSWER = "probe-answer"
RESULT = "probe-result"
DESCRIPTION = "probe-description"
NAME = "Probe"
ARGUMENTS = {"count": 3, "path": "a.py"}
SCHEMA = {
    "type": "object",
    "properties": {"count": {"type": "integer", "description": "c"}, "path": {"type": "string", "description": "p"}},
    "required": ["path"],
}
TOOLS = [{"type": "function", "function": {"name": NAME, "description": DESCRIPTION, "parameters": SCHEMA}}]
OPENING: list[Json] = [{"role": "system", "content": "probe-rules"}, {"role": "user", "content": QUESTION}]


def call(name: str = NAME, arguments: Json = ARGUMENTS, call_id: str = "toolu_probecall") -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def reply(*calls: Json, text: str = "", thought: str = "") -> Json:
    message: Json = {"role": "assistant", "content": text, "reasoning_content": thought}
    return {**message, "tool_calls": list(calls)} if calls else message


def tool_turn(*calls: Json) -> list[Json]:
    results = [
        {"role": "tool", "tool_call_id": one["id"], "name": one["function"]["name"], "content": RESULT} for one in calls
    ]
    return [reply(*calls, thought=THOUGHT), *results]


def chat(*messages: Json) -> Chat:
    return Chat([*OPENING, *messages], TOOLS)


def after_the_question(render: Render, *messages: Json) -> str:
    _, _, text = render(chat(*messages)).rpartition(QUESTION)
    return text
