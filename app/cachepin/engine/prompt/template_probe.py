"""Learns how to use a chat template by rendering made-up conversations with it."""

import json
from collections.abc import Callable
from dataclasses import replace

from cachepin.engine.families import FAMILIES, plain
from cachepin.engine.families.family import Family
from cachepin.engine.families.learned import learn_family, learn_tags
from cachepin.engine.prompt import probe_chats as probe
from cachepin.engine.prompt.conversation import Chat
from cachepin.engine.prompt.probe_chats import Render
from cachepin.engine.tool_calls.open_call import OpenCall

EFFORTS = ("low", "medium", "high", "xhigh", "max")
_USUAL_EFFORTS = EFFORTS[:3]
_NO_EFFORT = "unheardof"
_TOOL_TURN = probe.tool_turn(probe.call())


def find_calling_family(render: Render) -> Family | None:
    """One that reads the calls which the template writes."""
    for family in FAMILIES:
        text = render(family.arrange(probe.chat(*_TOOL_TURN)))
        if probe.DESCRIPTION in text and probe.RESULT in text and _reads_the_call(family, text):
            return family
    return learn_family(render)


def find_plain_family(render: Render) -> Family | None:
    """None if the template cannot show a conversation at all."""
    text = render(plain.FAMILY.arrange(probe.chat(*_TOOL_TURN)))
    if probe.QUESTION not in text or probe.RESULT not in text:
        return None
    tags = learn_tags(lambda chat: render(Chat(chat.messages, [])))
    return replace(plain.FAMILY, syntax=replace(tags, forms=plain.FAMILY.syntax.forms))


def after_the_opening(family: Family, text: str, tool: str) -> str:
    """Of the call that follows the probe's question."""
    _, _, turn = text.rpartition(probe.QUESTION)
    _, _, written = turn.partition(family.syntax.forms[0].opening or family.syntax.call_opening(tool))
    return written


def _reads_the_call(family: Family, text: str) -> bool:
    call = OpenCall(family.syntax.forms[0], {probe.NAME: probe.SCHEMA})
    parts = call.feed(after_the_opening(family, text, probe.NAME))
    expected = [(probe.NAME, json.dumps(probe.ARGUMENTS))]
    return call.rest is not None and [(part.name, part.json) for part in parts] == expected


def find_efforts(render: Callable[[Chat, str], str]) -> dict[str, str | None]:
    """For each of the client's efforts, the nearest that the template knows. Of two, the higher."""
    chat = Chat(probe.OPENING, [])
    with_nonsense = render(chat, _NO_EFFORT)
    prints_any_word = _NO_EFFORT in with_nonsense.lower()
    known = []
    for effort in EFFORTS:
        text = render(chat, effort)
        is_recognised = text != with_nonsense and not prints_any_word
        if text and (effort in _USUAL_EFFORTS or is_recognised):
            known.append(effort)

    def nearest(wanted: str) -> str | None:
        return min(reversed(known), key=lambda one: abs(EFFORTS.index(one) - EFFORTS.index(wanted)), default=None)

    return {effort: nearest(effort) for effort in EFFORTS}


def only_appends(render: Render) -> bool:
    """Whether a user's next turn leaves the prompt before it as it was, and adds nothing twice."""
    answer = probe.reply(text=probe.ANSWER, thought="probe-afterthought")
    after = render(probe.chat(*_TOOL_TURN, answer, {"role": "user", "content": "probe-next"}))
    is_whole = after.count(probe.DESCRIPTION) == 1 and "probe-next" in after
    return is_whole and after.startswith(render(probe.chat(*_TOOL_TURN)))
