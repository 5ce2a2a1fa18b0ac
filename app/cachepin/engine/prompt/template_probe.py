"""Learns how to use a chat template by rendering made-up conversations with it."""

import json
import os
from collections.abc import Callable
from dataclasses import replace

from cachepin.engine.families import FAMILIES, plain
from cachepin.engine.families.family import Family
from cachepin.engine.families.tagged import TagPair
from cachepin.engine.prompt.conversation import Chat
from cachepin.engine.request import Json
from cachepin.engine.tool_calls.open_call import OpenCall

Render = Callable[[Chat, str | None], str | None]
"""Takes a conversation and an effort. None where the template refuses them."""

EFFORTS = ("low", "medium", "high", "xhigh", "max")
_USUAL_EFFORTS = EFFORTS[:3]
_NO_EFFORT = "unheardof"
_OPENED_BY_THE_PROMPT = 12
"""So many characters at the end of a prompt tell that it has opened the thinking."""

_QUESTION = "probe-question"
_THOUGHT = "probe-thought"
_ANSWER = "probe-answer"
_RESULT = "probe-result"
_DESCRIPTION = "probe-description"
_NAME = "Probe"
_ARGUMENTS = {"count": 3, "path": "a.py"}
_SCHEMA = {
    "type": "object",
    "properties": {"count": {"type": "integer", "description": "c"}, "path": {"type": "string", "description": "p"}},
    "required": ["path"],
}
_TOOLS = [{"type": "function", "function": {"name": _NAME, "description": _DESCRIPTION, "parameters": _SCHEMA}}]
_OPENING: list[Json] = [{"role": "system", "content": "probe-rules"}, {"role": "user", "content": _QUESTION}]
_FUNCTION = {"name": _NAME, "arguments": _ARGUMENTS}
_TOOL_TURN: list[Json] = [
    {
        "role": "assistant",
        "content": "",
        "reasoning_content": _THOUGHT,
        "tool_calls": [{"id": "probecall", "type": "function", "function": _FUNCTION}],
    },
    {"role": "tool", "tool_call_id": "probecall", "name": _NAME, "content": _RESULT},
]


def find_family(render: Render) -> Family | None:
    """None if the template cannot show a conversation at all."""
    chat = Chat([*_OPENING, *_TOOL_TURN], _TOOLS)
    for family in FAMILIES:
        text = render(family.arrange(chat), None) or ""
        if _DESCRIPTION in text and _RESULT in text and _reads_the_call(family, text):
            return family
    text = render(plain.FAMILY.arrange(chat), None) or ""
    if _QUESTION not in text or _RESULT not in text:
        return None
    return _with_its_thinking_tags(render)


def _reads_the_call(family: Family, text: str) -> bool:
    form = family.syntax.forms[0]
    _, _, turn = text.rpartition(_QUESTION)
    opening = form.opening or family.syntax.call_opening(_NAME)
    _, _, written = turn.partition(opening)
    call = OpenCall(form, {_NAME: _SCHEMA})
    parts = call.feed(written)
    return call.rest is not None and [(part.name, part.json) for part in parts] == [(_NAME, json.dumps(_ARGUMENTS))]


def _with_its_thinking_tags(render: Render) -> Family:
    reply = {"role": "assistant", "content": _ANSWER, "reasoning_content": _THOUGHT}
    prompt = render(Chat(_OPENING, []), None) or ""
    replied = render(Chat([*_OPENING, reply], []), None) or ""
    written = replied.removeprefix(os.path.commonprefix([prompt, replied]))  # noqa: RUF071
    opening, thought, rest = written.partition(_THOUGHT)
    closing, answer, _ = rest.partition(_ANSWER)
    if not thought or not answer or not closing.strip() or "</think>" in closing:
        return plain.FAMILY
    tags = TagPair(opening.strip() or prompt.rstrip()[-_OPENED_BY_THE_PROMPT:], closing.strip())
    return replace(plain.FAMILY, syntax=replace(plain.TAGS, thinking=tags, end_of_thinking=closing))


def find_efforts(render: Render) -> dict[str, str | None]:
    """For each of the client's efforts, the nearest that the template knows. Of two, the higher."""
    chat = Chat(_OPENING, [])
    with_nonsense = render(chat, _NO_EFFORT)
    prints_any_word = with_nonsense is not None and _NO_EFFORT in with_nonsense.lower()
    known = []
    for effort in EFFORTS:
        text = render(chat, effort)
        is_recognised = text != with_nonsense and not prints_any_word
        if text is not None and (effort in _USUAL_EFFORTS or is_recognised):
            known.append(effort)

    def nearest(wanted: str) -> str | None:
        return min(reversed(known), key=lambda one: abs(EFFORTS.index(one) - EFFORTS.index(wanted)), default=None)

    return {effort: nearest(effort) for effort in EFFORTS}


def only_appends(render: Callable[[Chat], str]) -> bool:
    """Whether a user's next turn leaves the prompt before it as it was, and adds nothing twice."""
    before = [*_OPENING, *_TOOL_TURN]
    answer = {"role": "assistant", "content": _ANSWER, "reasoning_content": "probe-afterthought"}
    after = render(Chat([*before, answer, {"role": "user", "content": "probe-next"}], _TOOLS))
    is_whole = after.count(_DESCRIPTION) == 1 and "probe-next" in after
    return is_whole and after.startswith(render(Chat(before, _TOOLS)))
