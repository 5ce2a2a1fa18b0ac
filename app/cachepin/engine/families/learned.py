"""A family for a template that is of no known one, from how the template itself writes a reply."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import product

from cachepin.engine.families import arrangements, mistral
from cachepin.engine.families.family import Arrange, Family, unchanged
from cachepin.engine.families.tagged import TagPair, Tags
from cachepin.engine.prompt import probe_chats as probe
from cachepin.engine.prompt.conversation import Chat
from cachepin.engine.prompt.probe_chats import Render
from cachepin.engine.tool_calls import learning
from cachepin.engine.tool_calls.form import Form
from cachepin.engine.tool_calls.learning import TAG, common_start
from cachepin.engine.tool_calls.open_call import OpenCall

_NAME = "learned"
_TURNS = (unchanged, mistral.FAMILY.arrange, arrangements.with_one_call_a_turn)
_ESCAPES: tuple[Arrange, ...] = (unchanged, *(partial(arrangements.with_escaped_arguments, quote) for quote in "'\""))
_KNOWN_CALLS = [
    probe.call(name, learning.ARGUMENTS, one) for name, one in zip(learning.NAMES, learning.IDS, strict=True)
]
_AWKWARD = {"count": 3, "flag": True, "items": ["x", {"y": 1.5}], "path": " a \"b\" 'c'\n\\n é <d> & "}
_TOOL_WITH_A_BARE_PARAMETER = {
    "type": "function",
    "function": {"name": probe.NAME, "description": "", "parameters": {"type": "object", "properties": {"a": {}}}},
}
_OPENED_BY_THE_PROMPT = 12
"""So many characters at the end of a prompt tell that it has opened the thinking."""
_BARE_JSON = '{"name": "'
_HABITS_OF_BARE_JSON = (f"<|python_tag|>{_BARE_JSON}", '{"type": "function", "name": "')
"""Llama 3 also opens its calls so."""


def writes_calls(render: Render) -> bool:
    return any(learning.NAMES[0] in _reply(_arranged(render, one), _KNOWN_CALLS[0]) for one in _TURNS)


def learn_family(render: Render) -> Family | None:
    """None unless the form that is found reads other, awkward calls back unchanged."""
    for arrange in _arrangements():
        arranged = _arranged(render, arrange)
        if not _shows_every_call(arranged):
            continue
        tags = learn_tags(arranged)
        one_call = _reply(arranged, _KNOWN_CALLS[0], tags=tags)
        form = learning.learn_form(one_call, _reply(arranged, *_KNOWN_CALLS, tags=tags), tags.answer_closing)
        if form is None or not _reads_back(arranged, form):
            continue
        if probe.DESCRIPTION not in arranged(probe.chat()):
            arrange = _in_turn(arrange, partial(arrangements.with_tools_in_the_system_text, _example(one_call)))
        elif not arranged(Chat(probe.OPENING, [_TOOL_WITH_A_BARE_PARAMETER])):
            arrange = _in_turn(arrange, arrangements.with_every_parameter_described)
        return Family(_NAME, replace(tags, forms=_with_habits(form)), arrange)
    return None


def learn_tags(render: Render) -> Tags:
    """Those around thinking and around an answer."""
    prompt = probe.after_the_question(render)
    before, _, answer_closing = probe.after_the_question(render, probe.reply(text=probe.ANSWER)).partition(probe.ANSWER)
    tags = Tags((), answer_closing=answer_closing.strip())

    answering = probe.after_the_question(render, probe.reply(text=probe.ANSWER, thought=probe.THOUGHT))
    calling = probe.after_the_question(render, probe.reply(_KNOWN_CALLS[0], thought=probe.THOUGHT))
    thoughtful = [text.partition(probe.THOUGHT) for text in (answering, calling) if probe.THOUGHT in text]
    if thoughtful:
        closing = _closing_of_thinking([after for _, _, after in thoughtful])
        opening = thoughtful[0][0].removeprefix(common_start(prompt, thoughtful[0][0]))
        if closing.strip() and "</think>" not in closing:
            thinking = TagPair(opening.strip() or _opening_in_the_prompt(prompt, closing), closing.strip())
            tags = replace(tags, thinking=thinking, end_of_thinking=closing)

    opening = _after_thinking(before.removeprefix(common_start(prompt, before)), tags).strip()
    is_a_tag_of_its_own = re.fullmatch(TAG, opening) and not tags.thinking.closing.endswith(opening)
    return replace(tags, answer_opening=opening) if is_a_tag_of_its_own else tags


def _opening_in_the_prompt(prompt: str, closing: str) -> str:
    if re.fullmatch(r"</[^<>]+>", closing.strip()):
        return closing.strip().replace("</", "<")
    return prompt.rstrip()[-_OPENED_BY_THE_PROMPT:]


def _closing_of_thinking(sequels: list[str]) -> str:
    """What both an answer and a call come after. With only one of them to go by, all before the answer or one tag."""
    if len(sequels) > 1:
        return common_start(*sequels)
    before_the_answer, answer, _ = sequels[0].partition(probe.ANSWER)
    tag = re.match(rf"\s*(?:{TAG})", sequels[0])
    return before_the_answer if answer or tag is None else tag[0]


def _after_thinking(text: str, tags: Tags) -> str:
    _, _, rest = text.rpartition(tags.thinking.closing)
    return rest


def _reply(render: Render, *calls: dict[str, object], tags: Tags | None = None) -> str:
    """Without what also comes before an answer."""
    text = probe.after_the_question(render, probe.reply(*calls))
    if tags and tags.thinking.closing in text:
        return _after_thinking(text, tags)
    return text.removeprefix(common_start(text, probe.after_the_question(render, probe.reply(text=probe.ANSWER))))


def _shows_every_call(render: Render) -> bool:
    text = probe.after_the_question(render, *probe.tool_turn(*_KNOWN_CALLS))
    return text.count(probe.RESULT) == text.count(learning.ARGUMENTS["probekeya"]) == len(_KNOWN_CALLS)


def _reads_back(render: Render, form: Form) -> bool:
    _, _, written = probe.after_the_question(render, probe.reply(probe.call("Awkward", _AWKWARD))).partition(
        form.opening
    )
    parts = OpenCall(form, {"Awkward": probe.SCHEMA}).feed(written)
    return [(part.name, json.loads(part.json)) for part in parts if part.is_last] == [("Awkward", _AWKWARD)]


def _example(one_call: str) -> str:
    """Without the last tag, which ends the turn."""
    call = re.sub(rf"(?:{TAG})\s*$", "", one_call.strip()).replace(learning.NAMES[0], "its_name")
    return call.replace("probekey", "key_").replace("probevalue", "value_")


def _with_habits(form: Form) -> tuple[Form, ...]:
    habits = _HABITS_OF_BARE_JSON if form.opening == _BARE_JSON else ()
    return (form, *(replace(form, opening=opening) for opening in habits))


def _arrangements() -> Iterator[Arrange]:
    for escapes, turns in product(_ESCAPES, _TURNS):
        yield _in_turn(escapes, turns)


def _in_turn(*steps: Arrange) -> Arrange:
    def arrange(chat: Chat) -> Chat:
        return reduce(lambda arranged, step: step(arranged), steps, chat)

    return arrange


def _arranged(render: Render, arrange: Arrange) -> Render:
    return lambda chat: render(arrange(chat))
