"""Keeps earlier thinking in a template that drops it, and has no switch for that.

Such a template drops thinking once an answer or a user's turn follows it. So the conversation is cut
before each of those, each part is rendered as if it were the last, and the renderings are joined.
"""

from collections.abc import Callable
from itertools import pairwise

from cachepin.engine.prompt.conversation import Chat
from cachepin.engine.request import Json

_SEAM = "\ufdd1"
"""Marks the end of a part's last text. Unicode keeps this code point out of real text."""


def render_by_exchange(chat: Chat, render: Callable[[Chat, bool], str]) -> str:
    """`render` also takes whether this is the conversation's end."""
    parts = _split(chat.messages)
    texts = []
    lead_in: list[Json] = []
    for part in parts:
        is_last = part is parts[-1]
        messages = part if is_last else [*part[:-1], {**part[-1], "content": part[-1]["content"] + _SEAM}]
        # The lead-in is thrown away, so one tool is enough there.
        text = render(Chat([*lead_in, *messages], chat.tools[:1] if lead_in else chat.tools), is_last)
        if lead_in:
            _, _, text = text.partition(_SEAM)
        if not is_last:
            text, _, _ = text.rpartition(_SEAM)
            lead_in = _lead_in(part[-1])
        texts.append(text)
    return "".join(texts)


def _lead_in(last: Json) -> list[Json]:
    """The shortest conversation that ends as the part before did."""
    question = {"role": "user", "content": "earlier"}
    if last["role"] != "tool":
        return [question, {"role": "assistant", "content": _SEAM, "reasoning_content": ""}]
    call = {"id": last["tool_call_id"], "type": "function", "function": {"name": last["name"], "arguments": {}}}
    calling = {"role": "assistant", "content": "", "reasoning_content": "", "tool_calls": [call]}
    return [question, calling, {**last, "content": _SEAM}]


def _is_an_answer(message: Json) -> bool:
    return message["role"] == "assistant" and not message.get("tool_calls")


def _split(messages: list[Json]) -> list[list[Json]]:
    parts = [messages[:1]]
    for previous, message in pairwise(messages):
        ends_a_tool_loop = previous["role"] == "tool" and (_is_an_answer(message) or message["role"] == "user")
        if ends_a_tool_loop or (_is_an_answer(previous) and message["role"] == "user"):
            parts.append([])
        parts[-1].append(message)
    return parts
